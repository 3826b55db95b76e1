//! The button and the LED, which are looked at whenever the app has the chance.

use nestkey_authenticator::User;
use nestkey_panel::Panel;

use crate::alarm::Alarm;
use crate::syscall::Driver;
use crate::{BUTTON, LED};

pub const LEDS: Driver = Driver(2);
pub const BUTTONS: Driver = Driver(3);
const LED_ON: u32 = 1;
const LED_OFF: u32 = 2;
const READ_BUTTON: u32 = 3;

pub struct Person<'a> {
    pub panel: Panel,
    alarm: &'a Alarm,
    is_lit: bool,
}

impl<'a> Person<'a> {
    pub fn new(alarm: &'a Alarm) -> Self {
        Self {
            panel: Panel::NEW,
            alarm,
            is_lit: false,
        }
    }

    pub fn sample(&mut self) {
        // A button that cannot be read counts as stuck down, which approves nothing.
        let down = !matches!(BUTTONS.command(READ_BUTTON, BUTTON, 0), Ok(0));
        let lit = self.panel.sample(self.alarm.now_ms(), down);
        if lit != core::mem::replace(&mut self.is_lit, lit) {
            let _ = LEDS.command(if lit { LED_ON } else { LED_OFF }, LED, 0);
        }
    }
}

impl User for Person<'_> {
    fn begin_prompt(&mut self) {
        self.sample();
        self.panel.begin_prompt();
    }

    fn pressed(&mut self) -> bool {
        self.sample();
        self.panel.pressed()
    }

    fn end_prompt(&mut self) {
        self.panel.end_prompt();
    }

    fn begin_long_prompt(&mut self) {
        self.sample();
        self.panel.begin_long_prompt();
    }

    fn held_ms(&mut self) -> u32 {
        self.sample();
        self.panel.held_ms()
    }
}
