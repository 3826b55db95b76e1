//! What the button means and what the LED shows. A runner feeds it samples and drives the pin.

#![no_std]
#![forbid(unsafe_code)]

/// How long the LED stays lit, and then dark, in the fault pattern.
pub const FAULT_BLINK_MS: u32 = 64;
const PROMPT_BLINK_MS: u32 = 256;
/// A prompt for a long press flashes twice and pauses, in eight steps of this length.
const LONG_PROMPT_STEP_MS: u32 = 128;
const LONG_PROMPT_PATTERN: u8 = 0b0000_0101;
/// A wink is one steady flash.
const WINK_MS: u64 = 1000;
/// A change of the button counts once it has lasted this long.
const STEADY_MS: u64 = 10;

/// One button and one LED.
pub struct Panel {
    /// Whether to show the fault pattern.
    pub faulty: bool,
    /// The time of the last sample.
    now_ms: u64,
    /// It starts false, so a button that is stuck or held at power-up never makes a press.
    released: bool,
    changing_since_ms: Option<u64>,
    prompt_since_ms: Option<u64>,
    pressed: bool,
    is_long_prompt: bool,
    /// The low bits of the time at which the button last changed.
    changed_at_ms: u32,
    wink_until_ms: u64,
}

impl Panel {
    /// As at power-up.
    pub const NEW: Self = Self {
        faulty: false,
        now_ms: 0,
        released: false,
        changing_since_ms: None,
        prompt_since_ms: None,
        pressed: false,
        is_long_prompt: false,
        changed_at_ms: 0,
        wink_until_ms: 0,
    };

    /// Takes the button's level, and says whether the LED should be lit.
    pub fn sample(&mut self, now_ms: u64, down: bool) -> bool {
        self.now_ms = now_ms;
        if down != self.released {
            self.changing_since_ms = None;
        } else if now_ms >= *self.changing_since_ms.get_or_insert(now_ms) + STEADY_MS {
            (self.released, self.changing_since_ms) = (!down, None);
            self.changed_at_ms = now_ms as u32;
            self.pressed |= down && self.prompt_since_ms.is_some();
        }
        let blink = |ms: u64, phase_ms: u32| (ms as u32 / phase_ms).is_multiple_of(2);
        // A wink must not hide a prompt: any program can ask for one.
        match self.prompt_since_ms {
            Some(since_ms) if self.is_long_prompt => {
                let step = (now_ms - since_ms) as u32 / LONG_PROMPT_STEP_MS % u8::BITS;
                self.is_held() || LONG_PROMPT_PATTERN >> step & 1 != 0
            }
            Some(since_ms) if !self.pressed => blink(now_ms - since_ms, PROMPT_BLINK_MS),
            _ => now_ms < self.wink_until_ms || (self.faulty && blink(now_ms, FAULT_BLINK_MS)),
        }
    }

    /// Starts to ask. A press that is already under way does not count.
    pub fn begin_prompt(&mut self) {
        if self.released && self.changing_since_ms.take().is_some() {
            self.released = false;
        }
        (self.prompt_since_ms, self.pressed) = (Some(self.now_ms), false);
        self.is_long_prompt = false;
    }

    /// Starts to ask for a long press. The LED stays lit while the button is held.
    pub fn begin_long_prompt(&mut self) {
        self.begin_prompt();
        self.is_long_prompt = true;
    }

    /// For how long the button has been down, if that press began during this prompt.
    pub fn held_ms(&self) -> u32 {
        match self.is_held() {
            true => (self.now_ms as u32).wrapping_sub(self.changed_at_ms),
            false => 0,
        }
    }

    fn is_held(&self) -> bool {
        self.pressed && !self.released
    }

    /// Whether the button has been pressed during this prompt.
    pub fn pressed(&self) -> bool {
        self.pressed
    }

    /// Stops asking, and forgets the press.
    pub fn end_prompt(&mut self) {
        (self.prompt_since_ms, self.pressed) = (None, false);
    }

    /// Lights the LED for a second.
    pub fn wink(&mut self) {
        self.wink_until_ms = self.now_ms + WINK_MS;
    }
}
