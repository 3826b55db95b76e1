//! A reader selects the FIDO applet and sends a request, and the key answers it.

use nestkey_ctaphid::{MESSAGE_LEN, Transport};
use nestkey_nfc::{Card, FRAME_LEN, Step};

fn main() {
    let mut buffer = [0; MESSAGE_LEN];
    let usb = &mut Transport::new(&mut buffer, [0, 1, 0]);
    let (mut card, mut frame) = (Card::new(), [0; FRAME_LEN]);

    // The reader activates the card, and selects FIDO.
    card.receive(b"\xe0\x80", usb, 0);
    assert_eq!(card.poll(&mut frame, usb, 0), Step::Send(5));
    card.receive(
        b"\x02\x00\xa4\x04\x00\x08\xa0\x00\x00\x06\x47\x2f\x00\x01",
        usb,
        1,
    );
    assert_eq!(card.poll(&mut frame, usb, 1), Step::Send(9));
    assert_eq!(&frame[..9], b"\x02U2F_V2\x90\x00");

    // A one-byte CTAP message becomes a request.
    card.receive(b"\x03\x80\x10\x00\x00\x01\x04", usb, 2);
    assert_eq!(card.poll(&mut frame, usb, 2), Step::Wait);
    let mut request = card.applet().take_request().unwrap();
    assert_eq!(request.message(), [0x04]);

    // The response is written over it.
    request.buffer()[0] = 0x00;
    card.applet().respond(request, 1, usb, 3);
    assert_eq!(card.poll(&mut frame, usb, 3), Step::Send(4));
    assert_eq!(&frame[..4], b"\x03\x00\x90\x00");
    println!("The reader selected FIDO, and got its response.");
}
