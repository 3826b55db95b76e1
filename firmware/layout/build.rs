//! Turns boards/common.toml and the board that `NESTKEY_BOARD` names into constants.

use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

fn main() {
    let name = setting("NESTKEY_BOARD", "nrf52840dk");
    let locked_layout = match setting("NESTKEY_LAYOUT", "evaluation").as_str() {
        "evaluation" => false,
        "locked" => true,
        other => panic!("NESTKEY_LAYOUT is {other}, and must be evaluation or locked"),
    };
    let common = read("common.toml");
    let board = read(&format!("{name}/board.toml"));
    let (usb, data, locked) = (&common["usb"], &common["data"], &common["locked"]);
    let (pins, image) = (&board["pins"], &board["image"]);

    let millivolts = board.get("regulator").map(|it| number(&it["millivolts"]));
    let antenna = board.get("nfc").is_some_and(|it| switch(&it["antenna"]));
    let factory_bootloader: Vec<_> = board
        .get("factory_bootloader")
        .map_or(&[][..], |it| list(&it["ranges"]))
        .iter()
        .map(range)
        .collect();

    let constants = format!(
        "const CHOSEN_BOARD: Board = Board {{
            name: {name:?}, button: {}, led: {}, reset_pin: {}, millivolts: {millivolts:?},
            antenna: {antenna}, image: {}..{}, factory_bootloader: &{factory_bootloader:?},
        }};
        const CHOSEN_LOCKED: bool = {locked_layout};
        const COMMON_USB: Usb = Usb {{
            vendor_id: {}, product_id: {}, manufacturer: {:?}, product: {:?},
        }};
        const COMMON_MAP: Map = Map {{
            bootloader: {:?}, update_key: {:?}, state: {:?}, active: {:?}, update: {:?},
            counter: {:?}, store: {:?},
        }};",
        pin(&pins["button"]),
        pin(&pins["led"]),
        switch(&pins["reset"]),
        number(&image["start"]),
        number(&image["limit"]),
        number(&usb["vendor_id"]),
        number(&usb["product_id"]),
        text(&usb["manufacturer"]),
        text(&usb["product"]),
        range(&locked["bootloader"]),
        range(&locked["update_key"]),
        range(&locked["state"]),
        range(&locked["active"]),
        range(&locked["update"]),
        range(&data["counter"]),
        range(&data["store"]),
    );
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(out.join("boards.rs"), constants).unwrap();
}

fn setting(name: &str, default: &str) -> String {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).unwrap_or_else(|_| default.into())
}

fn read(name: &str) -> Table {
    let path = Path::new("../../boards").join(name);
    println!("cargo::rerun-if-changed={}", path.display());
    fs::read_to_string(path)
        .unwrap_or_else(|error| panic!("boards/{name}: {error}"))
        .parse()
        .unwrap_or_else(|error| panic!("boards/{name}: {error}"))
}

fn number(value: &Value) -> i64 {
    value
        .as_integer()
        .unwrap_or_else(|| panic!("{value:?} is not a number"))
}

fn switch(value: &Value) -> bool {
    value
        .as_bool()
        .unwrap_or_else(|| panic!("{value:?} is not true or false"))
}

fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value:?} is not text"))
}

fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value:?} is not a list"))
}

fn range(value: &Value) -> std::ops::Range<i64> {
    match list(value) {
        [start, end] => number(start)..number(end),
        _ => panic!("{value:?} is not [start, end]"),
    }
}

fn pin(value: &Value) -> u8 {
    let name = text(value);
    match name.split_once('.').map(|(port, n)| (port, n.parse())) {
        Some(("P0", Ok(number @ 0..32))) => number,
        Some(("P1", Ok(number @ 0..16))) => 32 + number,
        _ => panic!("{name} is not a pin: they are P0.00 to P0.31 and P1.00 to P1.15"),
    }
}
