//! `nestkey-virtual`: the firmware's authenticator and store, over a file and a socket.

#![forbid(unsafe_code)]

mod flash;
mod host;
mod hub;
mod port;
mod touch;

use std::convert::Infallible;
use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgGroup, Parser};
use nestkey_authenticator::{Authenticator, Config, Firmware, Platform, Tier, Transport as Way};
use nestkey_ctaphid::{MESSAGE_LEN, Transport};
use nestkey_store::{LogStore, Records};
use rustix::fs::Mode;

use crate::flash::FileFlash;
use crate::host::{KernelEntropy, Uptime};
use crate::hub::{Hub, NoCommand};
use crate::port::Ports;
use crate::touch::{Button, Touch};

/// The key has an antenna, like the development kit, whether or not a reader is near.
static CONFIG: Config = Config::DEFAULT.with_transports(&[Way::Usb, Way::Nfc]);
static CONFIG_ON_READER: Config = CONFIG.with_nfc_always_on();

/// A FIDO2 security key in software, for testing sites and clients.
///
/// It runs the same code as the firmware. Killing and restarting it is unplugging and replugging.
#[derive(Parser)]
#[command(version, group(ArgGroup::new("ports").required(true).multiple(true)))]
struct Options {
    /// The file that stands for the key's flash; made if it is missing
    #[arg(long, value_name = "FILE")]
    store: PathBuf,

    /// Serve a Unix SOCK_SEQPACKET socket that behaves as hidraw does
    #[arg(long, value_name = "PATH", group = "ports")]
    socket: Option<PathBuf>,

    /// Appear as a HID security key to every program on this desktop
    #[arg(long, group = "ports")]
    uhid: bool,

    /// Serve raw 64-byte reports on this UDP port of 127.0.0.1 (8111 if none is given)
    #[arg(long, value_name = "PORT", group = "ports")]
    #[arg(num_args = 0..=1, default_missing_value = "8111")]
    udp: Option<u16>,

    /// Connect as an NFC card to the vpcd reader on this port of 127.0.0.1 (vpcd's own is 35963)
    ///
    /// NFC is then on, with or without a PIN. Powering the card up is a tap, which is presence for
    /// one registration or login, whatever --touch says.
    #[arg(long, value_name = "PORT", group = "ports")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    vpcd: Option<u16>,

    /// What stands for a press of the button
    #[arg(long, value_enum, default_value = "prompt")]
    touch: Touch,
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse());
    tell(format_args!("{error:#}"));
    ExitCode::FAILURE
}

/// Tells the user. A closed terminal is no reason for the key to stop.
fn tell(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "nestkey-virtual: {message}");
}

fn run(options: &Options) -> Result<Infallible> {
    // The store and the socket are their owner's alone from the moment that they exist.
    rustix::process::umask(Mode::RWXG | Mode::RWXO | Mode::XUSR);

    // The store's lock comes first, so that a second copy leaves the first one's socket alone.
    let path = &options.store;
    let flash = FileFlash::open(path).with_context(|| format!("cannot use the store {path:?}"))?;
    let mut store = LogStore::new(flash, 0);
    store.mount(&mut || {});
    tell(format_args!(
        "this key's secrets are only as safe as the file {path:?}; do not use it for real accounts"
    ));
    if let Err(error) = store.status() {
        tell(error);
    }

    let ports = Ports::open(
        options.socket.as_deref(),
        options.uhid,
        options.udp,
        options.vpcd,
    )?;
    let config = options.vpcd.map_or(&CONFIG, |_| &CONFIG_ON_READER);
    serve(store, ports, Button::new(options.touch), config)
}

fn serve(
    mut store: LogStore<FileFlash>,
    ports: Ports,
    mut button: Button,
    config: &'static Config,
) -> Result<Infallible> {
    let version @ [major, minor, patch] = [
        env!("CARGO_PKG_VERSION_MAJOR").parse()?,
        env!("CARGO_PKG_VERSION_MINOR").parse()?,
        env!("CARGO_PKG_VERSION_PATCH").parse()?,
    ];
    let firmware = Firmware {
        version: u32::from_be_bytes([0, major, minor, patch]),
        board: "virtual",
        tier: Tier::Virtual,
    };
    let mut authenticator = Authenticator::with_config(firmware, config);
    let mut clock = Uptime::start();
    let mut buffer = [0; MESSAGE_LEN];
    let mut hub = Hub::new(Transport::new(&mut buffer, version), ports, clock);
    loop {
        let mut platform = Platform {
            link: &mut NoCommand,
            records: &mut store,
            entropy: &mut KernelEntropy,
            clock: &mut clock,
            user: &mut button,
        };
        hub.offer(authenticator.nfc(&mut platform));
        hub.wait()?;
        if hub.take_departure() {
            authenticator.end_tap();
        }
        authenticator.idle(&mut platform);
        let Some(mut request) = hub.take_request() else {
            continue;
        };

        platform.link = &mut hub;
        let len = authenticator.answer(&mut platform, &mut request);
        store.flash_mut().sync().context("cannot save the store")?;
        hub.respond(request, len);
    }
}
