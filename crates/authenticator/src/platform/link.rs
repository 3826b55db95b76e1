//! The transport, as a running command sees it. All that differs between transports is here.

use core::cell::RefCell;

/// What a keepalive tells the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// The key is working.
    Processing,
    /// The key needs a press.
    UserPresenceNeeded,
}

/// The host no longer wants an answer to the running command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

/// A way for requests to reach the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// USB HID.
    Usb,
    /// Near-field communication.
    Nfc,
}

impl Transport {
    /// Its name in WebAuthn.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Usb => "usb",
            Self::Nfc => "nfc",
        }
    }

    /// Whether presence is given with the button, which alone can approve a reset.
    pub(crate) fn has_button(self) -> bool {
        match self {
            Self::Usb => true,
            Self::Nfc => false,
        }
    }
}

/// The transport that a request came in on. A USB runner implements only the first method.
pub trait Link {
    /// Sets what keepalives say from now on, and sends one if it is due and nothing else will.
    ///
    /// It is called between steps of a computation, between flash operations and all through a
    /// wait, so it must be cheap. Once it has reported a cancel, it goes on doing so until the
    /// command ends.
    fn checkpoint(&mut self, activity: Activity) -> Result<(), Cancelled>;

    /// Which transport this is. Work that one transport began, no other can continue.
    fn transport(&self) -> Transport {
        Transport::Usb
    }

    /// Spends the tap that brought the key to the reader, or says false if it is spent or stale.
    ///
    /// Over NFC a tap is the user's presence for one registration or login, and the button counts
    /// for nothing. A tap never approves a reset or a setting, and NFC has no vendor commands.
    fn take_tap(&mut self) -> bool {
        false
    }

    /// Whether [`take_tap`](Self::take_tap) would succeed. This spends nothing.
    fn has_tap(&mut self) -> bool {
        false
    }
}

/// The link, shared by the two that keep the host waiting: the prompt and the store.
pub(crate) struct SharedLink<'a>(RefCell<&'a mut dyn Link>);

impl<'a> SharedLink<'a> {
    pub(crate) fn new(link: &'a mut dyn Link) -> Self {
        Self(RefCell::new(link))
    }

    #[inline(always)]
    pub(crate) fn checkpoint(&self, activity: Activity) -> Result<(), Cancelled> {
        self.0.borrow_mut().checkpoint(activity)
    }

    pub(crate) fn transport(&self) -> Transport {
        self.0.borrow().transport()
    }

    pub(crate) fn take_tap(&self) -> bool {
        self.0.borrow_mut().take_tap()
    }

    pub(crate) fn has_tap(&self) -> bool {
        self.0.borrow_mut().has_tap()
    }
}
