//! The numbers and names that more than one command uses.

/// The first byte of a CTAP2 request.
pub(crate) mod command {
    pub(crate) const MAKE_CREDENTIAL: u8 = 0x01;
    pub(crate) const GET_ASSERTION: u8 = 0x02;
    pub(crate) const GET_INFO: u8 = 0x04;
    pub(crate) const CLIENT_PIN: u8 = 0x06;
    pub(crate) const RESET: u8 = 0x07;
    pub(crate) const GET_NEXT_ASSERTION: u8 = 0x08;
    pub(crate) const CREDENTIAL_MANAGEMENT: u8 = 0x0A;
    pub(crate) const SELECTION: u8 = 0x0B;
    pub(crate) const LARGE_BLOBS: u8 = 0x0C;
    pub(crate) const CONFIG: u8 = 0x0D;
    /// What clients of the draft specification send.
    pub(crate) const CREDENTIAL_MANAGEMENT_PREVIEW: u8 = 0x41;
    pub(crate) const DESCRIBE: u8 = 0x50;
    pub(crate) const BACKUP: u8 = 0x55;
    /// The range that CTAP leaves to vendors.
    pub(crate) const VENDOR: core::ops::RangeInclusive<u8> = 0x40..=0xBF;
}

/// authenticatorConfig's subcommands, which getInfo lists.
pub(crate) mod config {
    pub(crate) const ENABLE_ENTERPRISE_ATTESTATION: u8 = 0x01;
    pub(crate) const TOGGLE_ALWAYS_UV: u8 = 0x02;
    pub(crate) const SET_MIN_PIN_LENGTH: u8 = 0x03;
    pub(crate) const VENDOR_PROTOTYPE: u8 = 0xFF;

    /// Those that work, given whether an enterprise certificate is installed.
    pub(crate) fn subcommands(enterprise: bool) -> &'static [u8] {
        const ALL: &[u8] = &[
            ENABLE_ENTERPRISE_ATTESTATION,
            TOGGLE_ALWAYS_UV,
            SET_MIN_PIN_LENGTH,
            VENDOR_PROTOTYPE,
        ];
        &ALL[usize::from(!enterprise)..]
    }
}

/// The vendorCommandId of each of the owner's settings.
pub(crate) mod setting {
    pub(crate) const ALGORITHMS: u64 = 0x3b7a_91c4_e25d_6f08;
    pub(crate) const ATTESTATION: u64 = 0x5c19_e8a7_403b_d2f6;
    pub(crate) const ENTERPRISE: u64 = 0x27d4_f06b_8e93_a1c5;
    pub(crate) const COMPATIBILITY: u64 = 0x6e42_b8d1_07f5_3a9c;
    pub(crate) const DISMISS_DAMAGE: u64 = 0x41f8_c35a_96d0_7e2b;
    pub(crate) const NFC: u64 = 0x1d86_5fb3_c7e2_490a;
    pub(crate) const ALL: &[u64] = &[
        ALGORITHMS,
        ATTESTATION,
        ENTERPRISE,
        COMPATIBILITY,
        DISMISS_DAMAGE,
        NFC,
    ];
}

/// The values of the attestation setting.
pub(crate) mod attestation {
    pub(crate) const SELF: &str = "self";
    pub(crate) const NONE: &str = "none";
    pub(crate) const GENERATED: &str = "generated";
    pub(crate) const CERTIFICATE: &str = "certificate";
}

/// Attestation statement formats.
pub(crate) mod format {
    pub(crate) const PACKED: &str = "packed";
    pub(crate) const NONE: &str = "none";
}

/// The one type of credential that WebAuthn has.
pub(crate) const PUBLIC_KEY_TYPE: &str = "public-key";

/// What a pinUvAuthParam for largeBlobs or authenticatorConfig covers first.
pub(crate) const AUTH_PARAM_PREFIX: &[u8] = &[0xff; 32];
