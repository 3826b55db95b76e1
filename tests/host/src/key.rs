//! The authenticator on simulated flash, with a clock, a user and a host that a test controls.

use std::cell::RefCell;
use std::rc::Rc;

use nestkey_authenticator::{
    Activity, Authenticator, Cancelled, Clock, Config, Entropy, EntropyUnavailable, Firmware, Link,
    Platform, Tier, Transport, User,
};
use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_nfc::Applet;
use nestkey_store::LogStore;
use nestkey_store::sim::SimFlash;

use crate::client::Client;
use crate::nfc::{self, Field};
use crate::wire::sha256;

pub const FIRMWARE: Firmware = Firmware {
    version: 1,
    board: "test",
    tier: Tier::Virtual,
};

pub static ANTENNA: Config = Config::DEFAULT.with_transports(&[Transport::Usb, Transport::Nfc]);

/// All that is outside the key.
pub struct World {
    pub now_ms: u64,
    /// How long the user takes to answer a prompt, if they do.
    pub reaction_ms: Option<u64>,
    /// How long the user keeps the button down.
    pub hold_ms: u64,
    pub presses: usize,
    /// The checkpoints that are left before the host cancels.
    pub cancel_after: Option<usize>,
    pub noise: Box<dyn FnMut() -> u8>,
    press_due_ms: Option<u64>,
    latched: bool,
    pressed_at_ms: u64,
}

#[derive(Clone)]
struct Handle(Rc<RefCell<World>>);

impl Link for Handle {
    fn checkpoint(&mut self, _: Activity) -> Result<(), Cancelled> {
        match &mut self.0.borrow_mut().cancel_after {
            Some(0) => return Err(Cancelled),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }
}

/// The link of a command that came over NFC.
struct Tapped<'a>(&'a mut Applet<'static>, Handle);

impl Link for Tapped<'_> {
    fn checkpoint(&mut self, activity: Activity) -> Result<(), Cancelled> {
        self.1.checkpoint(activity)
    }

    fn transport(&self) -> Transport {
        Transport::Nfc
    }

    fn take_tap(&mut self) -> bool {
        self.0.take_tap(self.1.now_ms())
    }

    fn has_tap(&mut self) -> bool {
        self.0.has_tap(self.1.now_ms())
    }
}

impl Entropy for Handle {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), EntropyUnavailable> {
        bytes.fill_with(&mut self.0.borrow_mut().noise);
        Ok(())
    }
}

impl Clock for Handle {
    fn now_ms(&mut self) -> u64 {
        self.0.borrow().now_ms
    }

    fn sleep(&mut self, ms: u32) {
        self.0.borrow_mut().now_ms += u64::from(ms);
    }
}

impl User for Handle {
    fn begin_prompt(&mut self) {
        let world = &mut *self.0.borrow_mut();
        world.press_due_ms = world.reaction_ms.map(|ms| world.now_ms + ms);
        world.latched = false;
    }

    fn pressed(&mut self) -> bool {
        let world = &mut *self.0.borrow_mut();
        if world
            .press_due_ms
            .take_if(|due| *due <= world.now_ms)
            .is_some()
        {
            world.latched = true;
            world.presses += 1;
            world.pressed_at_ms = world.now_ms;
        }
        world.latched
    }

    fn held_ms(&mut self) -> u32 {
        let pressed = self.pressed();
        let world = self.0.borrow();
        let since_ms = world.now_ms.saturating_sub(world.pressed_at_ms);
        since_ms as u32 * u32::from(pressed && since_ms <= world.hold_ms)
    }

    /// The latch stays, as a careless runner's might.
    fn end_prompt(&mut self) {
        self.0.borrow_mut().press_due_ms = None;
    }
}

pub struct Key {
    pub flash: SimFlash,
    pub store: LogStore<SimFlash>,
    pub channel: u32,
    /// Whether requests go through the reader that [`Key::tap`] brought the key to.
    pub over_nfc: bool,
    field: Option<Field<'static>>,
    config: &'static Config,
    authenticator: Authenticator,
    world: Handle,
}

impl Key {
    pub fn new(seed: u64) -> Self {
        Self::on(SimFlash::new(), seed)
    }

    /// A key that is plugged in with this flash.
    pub fn on(flash: SimFlash, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let world = World {
            now_ms: 0,
            reaction_ms: Some(0),
            hold_ms: 200,
            presses: 0,
            cancel_after: None,
            noise: Box::new(move || rng.u8(..)),
            press_due_ms: None,
            latched: false,
            pressed_at_ms: 0,
        };
        let mut key = Self {
            store: flash.mount(),
            flash,
            channel: 1,
            over_nfc: false,
            field: None,
            config: &Config::DEFAULT,
            authenticator: Authenticator::new(FIRMWARE),
            world: Handle(Rc::new(RefCell::new(world))),
        };
        key.wait(0);
        key
    }

    pub fn with_config(mut self, config: &'static Config) -> Self {
        self.config = config;
        self.replug();
        self
    }

    /// Takes the key from the reader, if it is at one, and brings it back.
    pub fn tap(&mut self) {
        let now_ms = self.world().now_ms;
        let field = (self.field).get_or_insert_with(|| Field::new(Box::leak(Box::new([0; _]))));
        field.leave();
        assert!(field.applet.take_departure());
        self.authenticator.end_tap();
        field.bus.now_ms = now_ms;
        field.enter();
    }

    pub fn world(&self) -> std::cell::RefMut<'_, World> {
        self.world.0.borrow_mut()
    }

    pub fn replug(&mut self) {
        self.flash.power_on();
        self.store = self.flash.mount();
        self.authenticator = Authenticator::with_config(FIRMWARE, self.config);
        self.field = None;
        self.world().now_ms = 0;
        self.wait(0);
    }

    pub fn wait(&mut self, ms: u64) {
        self.world().now_ms += ms;
        self.run(None, |authenticator, platform| authenticator.idle(platform));
    }

    /// Runs anything on the key, with `link` in place of the world's if one is given.
    pub fn run<T>(
        &mut self,
        link: Option<&mut dyn Link>,
        action: impl FnOnce(&mut Authenticator, &mut Platform) -> T,
    ) -> T {
        let [own_link, entropy, clock, user] = &mut [(); 4].map(|()| self.world.clone());
        let link = match link {
            Some(link) => link as &mut dyn Link,
            None => own_link,
        };
        let records = &mut self.store;
        action(
            &mut self.authenticator,
            &mut Platform {
                link,
                records,
                entropy,
                clock,
                user,
            },
        )
    }

    pub fn u2f(&mut self, request: &[u8]) -> Vec<u8> {
        if self.over_nfc {
            return self.send_apdu(request);
        }
        self.send(request, Authenticator::u2f)
    }

    /// The flags of a U2F assertion, if the key gives one. `control` is the APDU's P1.
    pub fn u2f_log_in(&mut self, rp_id: &str, id: &[u8], control: u8) -> Option<u8> {
        let data = [&[0; 32], &sha256(rp_id)[..], &[id.len() as u8], id].concat();
        let response = self.u2f(&[&[0, 2, control, 0, 0, 0, data.len() as u8], &data[..]].concat());
        response.ends_with(&[0x90, 0]).then(|| response[0])
    }

    fn send_apdu(&mut self, apdu: &[u8]) -> Vec<u8> {
        let mut field = self.field.take().expect("the key is at no reader");
        assert_eq!(field.send(apdu), None);
        let mut request = field.applet.take_request().unwrap();
        let link = &mut Tapped(&mut field.applet, self.world.clone());
        let len = self.run(Some(link), |key, on| key.answer(on, &mut request));
        let Field { bus, applet } = &mut field;
        applet.respond(request, len, &mut bus.transport, bus.now_ms);
        self.field.insert(field).wait(0).unwrap()
    }

    fn send(&mut self, request: &[u8], protocol: Protocol) -> Vec<u8> {
        let (mut buffer, channel) = ([0; MESSAGE_LEN], self.channel);
        buffer[..request.len()].copy_from_slice(request);
        let len = self.run(None, |key, on| {
            protocol(key, on, channel, &mut buffer, request.len())
        });
        buffer[..len].to_vec()
    }
}

type Protocol = fn(&mut Authenticator, &mut Platform, u32, &mut [u8; MESSAGE_LEN], usize) -> usize;

impl Client for Key {
    fn exchange(&mut self, request: &[u8]) -> Vec<u8> {
        if self.over_nfc {
            let response = self.send_apdu(&nfc::extended(nfc::MSG, request));
            return response.strip_suffix(&nfc::OK).unwrap().to_vec();
        }
        self.send(request, Authenticator::ctap2)
    }
}
