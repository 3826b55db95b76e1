/** Runs in the page: turns the options that a site passes into their JSON form. */

/** Converts a member that is present. `name` is its path, for a message. */
type Convert = (value: unknown, name: string) => unknown;

/**
 * Converts as a browser's bindings do, so that a site which they would fail fails here too: bytes
 * must be bytes, and `null` is not a missing member. Unknown members are left out. The result is a
 * copy, since the site may change its options as soon as its call returns.
 *
 * Its source is sent to the page, so it can use nothing from outside itself.
 */
export function optionsToJSON(method: "create" | "get", options: unknown): unknown {
  /** Chromium's limit. */
  const MAX_DESCRIPTORS = 64;

  const text: Convert = (value) => String(value);
  const flag: Convert = (value) => Boolean(value);

  const bytes: Convert = (value, name) => {
    // It may come from another frame, whose ArrayBuffer is another class.
    const isBuffer = Object.prototype.toString.call(value) === "[object ArrayBuffer]";
    if (!isBuffer && !ArrayBuffer.isView(value)) {
      throw new TypeError(`${name} is not an ArrayBuffer or a view of one.`);
    }
    const view = ArrayBuffer.isView(value)
      ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
      : new Uint8Array(value as ArrayBuffer);
    const base64 = btoa(Array.from(view, (byte) => String.fromCharCode(byte)).join(""));
    return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  };

  function list(item: Convert, limit = Number.POSITIVE_INFINITY): Convert {
    return (value, name) => {
      if (typeof value !== "object" || value === null || !(Symbol.iterator in value)) {
        throw new TypeError(`${name} is not a list.`);
      }
      const items = Array.from(value as Iterable<unknown>, (it, at) => item(it, `${name}[${at}]`));
      if (items.length > limit) {
        throw new DOMException(`${name} has more than ${limit} entries.`, "RangeError");
      }
      return items;
    };
  }

  function dictionary(members: Record<string, Convert>): Convert {
    return (value, name) => {
      if (typeof value !== "object" && value !== undefined) {
        throw new TypeError(`${name} is not an object.`);
      }
      const present = Object.entries(members).flatMap(([member, convert]) => {
        const given = Reflect.get(value ?? {}, member);
        return given === undefined ? [] : [[member, convert(given, `${name}.${member}`)]];
      });
      return Object.fromEntries(present);
    };
  }

  function record(item: Convert): Convert {
    return (value, name) => {
      const members = Object.keys(value as object).map((key) => [key, item]);
      return dictionary(Object.fromEntries(members))(value, name);
    };
  }

  const descriptor = dictionary({ type: text, id: bytes, transports: list(text) });
  const prfInputs = dictionary({ first: bytes, second: bytes });
  const shared = {
    challenge: bytes,
    timeout: (value: unknown) => Number(value) >>> 0,
    hints: list(text),
    extensions: dictionary({
      appid: text,
      credProps: flag,
      credentialProtectionPolicy: text,
      largeBlob: dictionary({ support: text, read: flag, write: bytes }),
      prf: dictionary({ eval: prfInputs, evalByCredential: record(prfInputs) }),
    }),
  };
  const own = {
    create: {
      rp: dictionary({ id: text, name: text }),
      user: dictionary({ id: bytes, name: text, displayName: text }),
      pubKeyCredParams: list(dictionary({ type: text, alg: (value) => Number(value) | 0 })),
      excludeCredentials: list(descriptor, MAX_DESCRIPTORS),
      authenticatorSelection: dictionary({
        authenticatorAttachment: text,
        residentKey: text,
        requireResidentKey: flag,
        userVerification: text,
      }),
      attestation: text,
    },
    get: {
      rpId: text,
      allowCredentials: list(descriptor, MAX_DESCRIPTORS),
      userVerification: text,
    },
  };
  return dictionary({ ...shared, ...own[method] })(options, "publicKey");
}
