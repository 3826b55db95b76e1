//! Which control requests the key looks at (USB 2.0, section 9.4). It stalls all others.
//!
//! embassy-usb takes several that it should refuse. It also passes the host's endpoint number to
//! the chip's driver unchecked, and the driver panics on a high one.

use embassy_usb::control::{Recipient, Request, RequestType};
use embassy_usb::descriptor::descriptor_type::{CONFIGURATION, DEVICE, STRING};

// Endpoint addresses, in both directions.
const CONTROL_ENDPOINT: [u16; 2] = [0x00, 0x80];
const REPORT_ENDPOINTS: [u16; 2] = [0x01, 0x81];

/// Whether `request` is one for embassy-usb to judge.
pub fn admits(request: &Request, configured: bool) -> bool {
    if request.request_type != RequestType::Standard {
        return true;
    }
    let Request { value, index, .. } = *request;
    match (request.recipient, request.request) {
        // A full-speed device has no DEVICE_QUALIFIER, and a USB 2.0 one no BOS.
        (Recipient::Device, Request::GET_DESCRIPTOR) => matches!(
            request.descriptor_type_index(),
            (DEVICE | STRING, _) | (CONFIGURATION, 0)
        ),
        // The key cannot wake a host, and test modes are for high speed.
        (Recipient::Device, Request::SET_FEATURE | Request::CLEAR_FEATURE) => false,
        (Recipient::Interface, Request::GET_DESCRIPTOR) => index == 0,
        (Recipient::Interface, _) => configured && index == 0 && value == 0,
        (Recipient::Endpoint, code) if CONTROL_ENDPOINT.contains(&index) => {
            code != Request::SET_FEATURE
        }
        (Recipient::Endpoint, _) => configured && REPORT_ENDPOINTS.contains(&index),
        _ => true,
    }
}
