package hybrid_test

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-webauthn/webauthn/metadata"
	"github.com/go-webauthn/webauthn/metadata/providers/memory"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
	"github.com/go-webauthn/webauthn/webauthn"
	"github.com/google/uuid"

	"nestkey/hybrid"
)

type algorithm = webauthncose.COSEAlgorithmIdentifier

type ceremony struct {
	Comment, Challenge string
	Valid              bool
	Response           json.RawMessage
}

type group struct {
	Name                    string
	Alg                     algorithm
	CredentialID, PublicKey protocol.URLEncodedBase64
	StoredSignCount         uint32
	Registrations, Logins   []ceremony
}

var (
	vectors = load[struct {
		RPID, Origin, AttestationRoot string
		Groups                        []group
	}]("ceremony-vectors.json")
	es256, others, hybrids = vectors.Groups[0], vectors.Groups[:5], vectors.Groups[5:]
	hybrid87               = hybrids[2]
	userID                 = []byte("user")
)

type user struct{ credentials []webauthn.Credential }

func (*user) WebAuthnID() []byte                           { return userID }
func (*user) WebAuthnName() string                         { return "name" }
func (*user) WebAuthnDisplayName() string                  { return "Name" }
func (u *user) WebAuthnCredentials() []webauthn.Credential { return u.credentials }

func owner(groups ...group) *user {
	var it user
	for _, g := range groups {
		it.credentials = append(it.credentials, webauthn.Credential{
			ID: g.CredentialID, PublicKey: g.PublicKey,
			Authenticator: webauthn.Authenticator{SignCount: g.StoredSignCount},
		})
	}
	return &it
}

// site trusts the vectors' root, and knows their authenticator by `change`d metadata.
func site(changes ...func(*metadata.Statement)) *hybrid.WebAuthn {
	block, _ := pem.Decode([]byte(vectors.AttestationRoot))
	statement := metadata.Statement{
		AttestationTypes:            []metadata.AuthenticatorAttestationType{metadata.BasicFull, metadata.BasicSurrogate},
		AttestationRootCertificates: []*x509.Certificate{must(x509.ParseCertificate(block.Bytes))},
	}
	for _, change := range changes {
		change(&statement)
	}
	aaguid := uuid.UUID([]byte("nestkey vectors."))
	return must(hybrid.New(&webauthn.Config{
		RPID: vectors.RPID, RPDisplayName: "Example", RPOrigins: []string{vectors.Origin},
		MDS: must(memory.New(
			memory.WithMetadata(map[uuid.UUID]*metadata.Entry{aaguid: {MetadataStatement: statement}}),
			memory.WithValidateEntryPermitZeroAAGUID(true), memory.WithValidateTrustAnchor(true),
			memory.WithValidateAttestationTypes(true), memory.WithValidateAlgorithms(true),
		)),
	}))
}

func (c ceremony) request() *http.Request {
	return httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(c.Response))
}

func (c ceremony) session(offered ...algorithm) webauthn.SessionData {
	session := webauthn.SessionData{Challenge: c.Challenge, UserID: userID}
	for _, alg := range offered {
		session.CredParams = append(session.CredParams, protocol.CredentialParameter{Algorithm: alg})
	}
	return session
}

// passkey is the same login as one that names its user.
func (c ceremony) passkey() (webauthn.SessionData, *http.Request) {
	var whole protocol.CredentialAssertionResponse
	must(0, json.Unmarshal(c.Response, &whole))
	whole.AssertionResponse.UserHandle = userID
	c.Response = must(json.Marshal(whole))
	return webauthn.SessionData{Challenge: c.Challenge}, c.request()
}

func TestEachHybridRegistrationGetsItsVerdictAndKeepsTheRealKey(t *testing.T) {
	types := map[string]string{"self": "basic_surrogate", "no": "none", "certificate": "basic_full"}
	for _, g := range hybrids {
		for _, c := range g.Registrations {
			made, err := site().FinishRegistration(owner(), c.session(g.Alg), c.request())
			if (err == nil) != c.Valid {
				t.Errorf("%s, %s: %v", g.Name, c.Comment, err)
			}
			if err != nil {
				continue
			}
			sent := must(protocol.ParseCredentialCreationResponseBytes(c.Response))
			if !bytes.Equal(made.PublicKey, g.PublicKey) || !bytes.Equal(made.ID, g.CredentialID) ||
				!bytes.Equal(made.Attestation.Object, sent.Raw.AttestationResponse.AttestationObject) ||
				made.AttestationType != types[strings.Fields(c.Comment)[0]] ||
				made.Authenticator.SignCount != g.StoredSignCount {
				t.Errorf("%s, %s: the credential is not the one that was sent", g.Name, c.Comment)
			}
		}
	}
}

func TestEachHybridLoginGetsItsVerdictByEveryRoute(t *testing.T) {
	w, account := site(), owner(vectors.Groups...)
	find := func(_, _ []byte) (webauthn.User, error) { return account, nil }
	routes := map[string]func(ceremony) (*webauthn.Credential, error){
		"known user": func(c ceremony) (*webauthn.Credential, error) {
			return w.FinishLogin(account, c.session(), c.request())
		},
		"discoverable": func(c ceremony) (*webauthn.Credential, error) {
			session, request := c.passkey()
			return w.FinishDiscoverableLogin(find, session, request)
		},
		"discoverable, parsed": func(c ceremony) (*webauthn.Credential, error) {
			session, request := c.passkey()
			return w.ValidateDiscoverableLogin(find, session, must(protocol.ParseCredentialRequestResponse(request)))
		},
		"passkey": func(c ceremony) (*webauthn.Credential, error) {
			session, request := c.passkey()
			found, credential, err := w.FinishPasskeyLogin(find, session, request)
			if err == nil && found != webauthn.User(account) {
				t.Error("the user is not the handler's own")
			}
			return credential, err
		},
	}
	for route, logIn := range routes {
		for _, g := range hybrids {
			for _, c := range g.Logins {
				used, err := logIn(c)
				// go-webauthn leaves the verdict on a counter to its caller.
				if (err == nil && !used.Authenticator.CloneWarning) != c.Valid {
					t.Errorf("%s, %s, %s: %v", route, g.Name, c.Comment, err)
				}
				if err == nil && !bytes.Equal(used.PublicKey, g.PublicKey) {
					t.Errorf("%s, %s, %s: the stand-in would be stored", route, g.Name, c.Comment)
				}
				if c.Valid && used.Authenticator.SignCount <= g.StoredSignCount {
					t.Errorf("%s, %s, %s: the counter did not advance", route, g.Name, c.Comment)
				}
			}
		}
	}
	if !reflect.DeepEqual(account, owner(vectors.Groups...)) {
		t.Error("the user's credentials were changed")
	}
}

func TestOtherAlgorithmsGetTheLibrarysOwnAnswers(t *testing.T) {
	w := site()
	for _, g := range others {
		same := func(c ceremony, call func(finisher) (*webauthn.Credential, error)) {
			ours, ourError := call(w)
			theirs, theirError := call(w.WebAuthn)
			if !reflect.DeepEqual(ours, theirs) || !reflect.DeepEqual(ourError, theirError) {
				t.Errorf("%s, %s: %v, and not %v", g.Name, c.Comment, ourError, theirError)
			}
			// It has ML-DSA only from Go 1.27.
			if !strings.HasPrefix(g.Name, "ML-DSA") && (ourError == nil && !ours.Authenticator.CloneWarning) != c.Valid {
				t.Errorf("%s, %s: %v", g.Name, c.Comment, ourError)
			}
		}
		for _, c := range g.Registrations {
			same(c, func(it finisher) (*webauthn.Credential, error) {
				return it.FinishRegistration(owner(), c.session(g.Alg), c.request())
			})
		}
		for _, c := range g.Logins {
			same(c, func(it finisher) (*webauthn.Credential, error) {
				return it.FinishLogin(owner(hybrid87, g), c.session(), c.request())
			})
		}
	}
}

type finisher interface {
	FinishRegistration(webauthn.User, webauthn.SessionData, *http.Request) (*webauthn.Credential, error)
	FinishLogin(webauthn.User, webauthn.SessionData, *http.Request) (*webauthn.Credential, error)
}

func TestOnlyAnOfferedAlgorithmRegisters(t *testing.T) {
	for _, it := range []struct {
		group
		offered []algorithm
	}{
		{hybrid87, []algorithm{hybrid.Alg44, hybrid.Alg65, webauthncose.AlgES256}},
		{hybrid87, nil},
		{es256, []algorithm{hybrid.Alg44, hybrid.Alg65, hybrid.Alg87}},
	} {
		for _, c := range it.Registrations {
			if _, err := site().FinishRegistration(owner(), c.session(it.offered...), c.request()); err == nil {
				t.Errorf("%s, %s: accepted, though %v were offered", it.Name, c.Comment, it.offered)
			}
		}
	}
}

func TestTheHybridsAreOfferedFirstUnlessTheSiteHasItsOwnList(t *testing.T) {
	options, session, _ := site().BeginRegistration(owner())
	want := append(hybrid.CredentialParameters(), webauthn.CredentialParametersDefault()...)
	if want[0].Algorithm != hybrid.Alg87 || !slices.Equal(options.Response.Parameters, want) ||
		!slices.Equal(session.CredParams, want) {
		t.Errorf("offered %v", options.Response.Parameters)
	}
	_, session, _ = site().BeginRegistration(owner(), webauthn.WithCredentialParameters(want[3:4]))
	if !slices.Equal(session.CredParams, want[3:4]) {
		t.Errorf("offered %v", session.CredParams)
	}
}

func TestMetadataIsHeldToTheRealAttestationAndAlgorithm(t *testing.T) {
	lists := func(alg algorithm) func(*metadata.Statement) {
		return func(it *metadata.Statement) {
			it.AuthenticatorGetInfo.Algorithms = []metadata.PublicKeyCredentialParameters{{Alg: alg}}
		}
	}
	certificatesOnly := func(it *metadata.Statement) { it.AttestationTypes = it.AttestationTypes[:1] }
	self, certified := hybrid87.Registrations[0], hybrid87.Registrations[2]
	for i, it := range []struct {
		ceremony
		change   func(*metadata.Statement)
		accepted bool
	}{
		{self, lists(hybrid.Alg87), true},
		{self, lists(webauthncose.AlgES256), false},
		{self, certificatesOnly, false},
		{certified, certificatesOnly, true},
		{certified, lists(webauthncose.AlgES256), false},
	} {
		_, err := site(it.change).FinishRegistration(owner(), it.session(hybrid.Alg87), it.request())
		if (err == nil) != it.accepted {
			t.Errorf("case %d, %s: %v", i, it.Comment, err)
		}
	}
}

func TestAnAttestationThatCannotBeCheckedIsRefused(t *testing.T) {
	c := hybrid87.Registrations[0]
	for name, change := range map[string]func(*protocol.AttestationObject){
		"another format":    func(it *protocol.AttestationObject) { it.Format = "fido-u2f" },
		"none, with a body": func(it *protocol.AttestationObject) { it.Format = "none" },
		"no statement":      func(it *protocol.AttestationObject) { it.AttStatement = nil },
		"no certificates":   func(it *protocol.AttestationObject) { it.AttStatement["x5c"] = []any{} },
		"x5c as text":       func(it *protocol.AttestationObject) { it.AttStatement["x5c"] = "text" },
		"alg as a list":     func(it *protocol.AttestationObject) { it.AttStatement["alg"] = []any{} },
		"sig as text":       func(it *protocol.AttestationObject) { it.AttStatement["sig"] = "text" },
		"ECDAA":             func(it *protocol.AttestationObject) { it.AttStatement["ecdaaKeyId"] = []byte{1} },
	} {
		parsed := must(protocol.ParseCredentialCreationResponseBytes(c.Response))
		change(&parsed.Response.AttestationObject)
		if _, err := site().CreateCredential(owner(), c.session(hybrid.Alg87), parsed); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestTheCallersResponseIsLeftAsItWas(t *testing.T) {
	made, used := hybrid87.Registrations[0], hybrid87.Logins[0]
	registration := must(protocol.ParseCredentialCreationResponseBytes(made.Response))
	login := must(protocol.ParseCredentialRequestResponseBytes(used.Response))
	must(site().CreateCredential(owner(), made.session(hybrid.Alg87), registration))
	must(site().ValidateLogin(owner(hybrid87), used.session(), login))
	if !reflect.DeepEqual(registration, must(protocol.ParseCredentialCreationResponseBytes(made.Response))) ||
		!reflect.DeepEqual(login, must(protocol.ParseCredentialRequestResponseBytes(used.Response))) {
		t.Error("a response holds the stand-in")
	}
}

func TestTheLibrarysOtherChecksStillHold(t *testing.T) {
	made, used := hybrid87.Registrations[0], hybrid87.Logins[0]
	session := made.session(hybrid.Alg87)
	session.UserVerification = protocol.VerificationRequired
	if _, err := site().FinishRegistration(owner(), session, made.request()); err == nil {
		t.Error("registered without user verification")
	}
	session.Challenge = used.Challenge
	if _, err := site().FinishLogin(owner(hybrid87), session, used.request()); err == nil {
		t.Error("logged in without user verification")
	}
	if _, err := site().FinishLogin(owner(es256), used.session(), used.request()); err == nil {
		t.Error("logged in with another user's credential")
	}
	unknown := errors.New("no such user")
	for _, cause := range []error{unknown, nil} {
		session, request := used.passkey()
		nobody := func(_, _ []byte) (webauthn.User, error) { return nil, cause }
		_, _, err := site().FinishPasskeyLogin(nobody, session, request)
		if err == nil || errors.Is(err, unknown) != (cause != nil) {
			t.Errorf("with no user: %v", err)
		}
	}
}

func TestABadHalfIsNamedInTheLibrarysKindOfError(t *testing.T) {
	i := slices.IndexFunc(hybrid87.Logins, func(c ceremony) bool { return strings.HasPrefix(c.Comment, "wrong ML-DSA") })
	session, request := hybrid87.Logins[i].passkey()
	find := func(_, _ []byte) (webauthn.User, error) { return owner(hybrid87), nil }
	_, _, err := site().FinishPasskeyLogin(find, session, request)
	it, ok := errors.AsType[*protocol.Error](err)
	if !ok || it.Type != protocol.ErrAssertionSignature.Type || !strings.Contains(it.Details, "ML-DSA-87 half") {
		t.Errorf("got %v", err)
	}
}
