//! What stands for the button.

use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::ValueEnum;
use nestkey_authenticator::User;

use crate::tell;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Touch {
    /// Approve every request at once
    Auto,
    /// Ask, and take a line on standard input as the press
    Prompt,
    /// Approve nothing, so that requests time out
    Never,
}

pub(crate) struct Button {
    touch: Touch,
    entered: Arc<AtomicBool>,
}

impl Button {
    pub(crate) fn new(touch: Touch) -> Self {
        let entered = Arc::new(AtomicBool::new(false));
        if touch == Touch::Prompt {
            let entered = entered.clone();
            std::thread::spawn(move || {
                for _ in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
                    entered.store(true, Ordering::Relaxed);
                }
                tell("standard input has ended, so no touch can come; see --touch auto");
            });
        }
        Self { touch, entered }
    }
}

impl User for Button {
    fn begin_prompt(&mut self) {
        self.entered.store(false, Ordering::Relaxed);
        if self.touch == Touch::Prompt {
            tell("press Enter to touch the key");
        }
    }

    fn pressed(&mut self) -> bool {
        self.touch == Touch::Auto || self.entered.load(Ordering::Relaxed)
    }

    fn end_prompt(&mut self) {}

    fn begin_long_prompt(&mut self) {
        if self.touch == Touch::Prompt {
            tell("this request would let credentials leave the key in backups");
        }
        self.begin_prompt();
    }

    /// Every touch is as long as it needs to be.
    fn held_ms(&mut self) -> u32 {
        if self.pressed() { u32::MAX } else { 0 }
    }
}
