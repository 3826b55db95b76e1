//! Which command a CTAP2 request goes to, and what that command is lent.

use super::Loan;
use super::vendor::{Vendor, VendorRequest};
use crate::command::shared::Exchange;
use crate::command::shared::session::Origin;
use crate::command::{
    backup, client_pin, config, credential_management, describe, get_assertion, get_info,
    large_blobs, make_credential, reset,
};
use crate::wire::MESSAGE_LEN;
use crate::wire::names::command::*;
use crate::wire::status::{Status, require};

/// Returns the length of the response, which starts at the buffer's second byte.
pub(super) fn run(
    loan: &mut Loan,
    vendor: &mut dyn Vendor,
    origin: Origin,
    buffer: &mut [u8; MESSAGE_LEN],
    len: usize,
) -> Result<usize, u8> {
    let [command, parameters @ ..] = buffer;
    let command = *command;
    let exchange = len
        .checked_sub(1)
        .and_then(|len| Exchange::new(parameters, len))
        .ok_or(Status::InvalidLength)?;
    // Only the very next command can go on with an assertion or a listing.
    if !matches!(
        command,
        GET_NEXT_ASSERTION | CREDENTIAL_MANAGEMENT | CREDENTIAL_MANAGEMENT_PREVIEW
    ) {
        loan.session.end();
    }
    loan.session.begin_command(origin);
    // Updates and backups take the button, and no part of one is open to whoever comes near.
    let open_to_nfc =
        !VENDOR.contains(&command) || matches!(command, CREDENTIAL_MANAGEMENT_PREVIEW | DESCRIBE);
    require(open_to_nfc || !origin.is_nfc(), Status::NotAllowed)?;
    if !open_to_nfc && command != BACKUP {
        let request = &mut VendorRequest {
            buffer,
            len,
            channel: origin.channel(),
        };
        return match vendor.run(&mut loan.consent(), request) {
            Some(Ok(len)) if len >= MESSAGE_LEN => Err(Status::Other.into()),
            Some(outcome) => outcome,
            None => {
                loan.vault.status().map_err(Status::from)?;
                Err(Status::InvalidCommand.into())
            }
        };
    }
    let outcome = run_own(loan, origin, command, exchange);
    if outcome == Err(Status::StoreDamaged) {
        // Once the loss is noted, the next command can go on without what was lost.
        loan.vault.check();
    }
    Ok(outcome?)
}

fn run_own(
    loan: &mut Loan,
    origin: Origin,
    command: u8,
    exchange: Exchange,
) -> Result<usize, Status> {
    let Loan {
        vault,
        rng,
        prompt,
        auth,
        session,
        upload,
        transfer,
        firmware,
        config,
        ..
    } = loan;
    // A client must be able to find and reset a key whose store is out of service.
    if !matches!(command, GET_INFO | DESCRIBE | RESET | SELECTION) {
        vault.status()?;
    }
    match command {
        MAKE_CREDENTIAL => make_credential::run(vault, rng, prompt, auth, config, exchange),
        GET_ASSERTION => get_assertion::run(vault, rng, prompt, auth, session, exchange),
        GET_NEXT_ASSERTION => get_assertion::next(vault, rng, prompt, session, exchange),
        GET_INFO => get_info::run(vault, rng, firmware, config, exchange),
        CLIENT_PIN => client_pin::run(vault, rng, prompt, auth, exchange),
        RESET => reset::run(vault, rng, prompt, auth, upload, transfer).map(|()| 0),
        CREDENTIAL_MANAGEMENT | CREDENTIAL_MANAGEMENT_PREVIEW => {
            credential_management::run(vault, prompt, &mut auth.token, session, exchange)
        }
        SELECTION => prompt.await_selection().map(|()| 0),
        LARGE_BLOBS => large_blobs::run(vault, prompt, &mut auth.token, upload, origin, exchange),
        CONFIG => config::run(
            vault,
            rng,
            prompt,
            &mut auth.token,
            upload,
            config,
            exchange,
        )
        .map(|()| 0),
        DESCRIBE => describe::run(vault, firmware, config, exchange),
        BACKUP => backup::run(
            vault,
            rng,
            prompt,
            &mut auth.token,
            transfer,
            upload,
            origin,
            exchange,
        ),
        _ => Err(Status::InvalidCommand),
    }
}
