//! A host opens a channel and sends a request, and the key answers it.

use nestkey_ctaphid::{MESSAGE_LEN, Protocol, REPORT_LEN, Transport};

fn report(bytes: &[u8]) -> [u8; REPORT_LEN] {
    let mut report = [0; REPORT_LEN];
    report[..bytes.len()].copy_from_slice(bytes);
    report
}

fn main() {
    let mut buffer = [0; MESSAGE_LEN];
    let mut transport = Transport::new(&mut buffer, [0, 1, 0]);

    // INIT on the broadcast channel allocates a channel.
    let init = report(b"\xff\xff\xff\xff\x86\x00\x08a nonce!");
    let reply = transport.receive(&init, 0).unwrap();
    let channel = &reply[15..19];

    // A one-byte CBOR message on that channel becomes a request.
    assert_eq!(
        transport.receive(&report(&[channel, b"\x90\x00\x01\x04"].concat()), 1),
        None
    );
    let mut request = transport.take_request().unwrap();
    assert_eq!(
        (request.protocol(), request.message()),
        (Protocol::Ctap2, &[0x04][..])
    );

    // The response is written over it.
    request.buffer()[0] = 0x00;
    transport.respond(request, 1);
    assert_eq!(
        transport.transmit(2),
        Some(report(&[channel, b"\x90\x00\x01\x00"].concat()))
    );
    assert_eq!(transport.transmit(2), None);
    println!("The request was answered on channel {channel:02x?}.");
}
