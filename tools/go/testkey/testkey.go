// Package testkey gives a Go test a security key and the browser in front of it.
//
// The key runs nestkey's firmware code, and does ES256, Ed25519, ML-DSA and the hybrids. It is the
// program `nestkey test-key`, which comes with nestkey's Python package and must be on PATH.
package testkey

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"sync"
	"testing"
)

// Key is a security key that has a PIN and touches itself. Goroutines may share it.
type Key struct {
	mutex    sync.Mutex
	requests *json.Encoder
	answers  *json.Decoder
}

// Error is a refusal. Name is that of the exception that a browser would throw, such as
// "NotAllowedError".
type Error struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Name + ": " + e.Message }

// Open starts a new, empty key, which lasts until the test ends.
func Open(t testing.TB) *Key {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("cannot start `nestkey test-key`, of nestkey's Python package: %v", err)
		}
	}
	var messages bytes.Buffer
	program := exec.Command("nestkey", "test-key")
	program.Stderr = &messages
	input, err := program.StdinPipe()
	check(err)
	output, err := program.StdoutPipe()
	check(err)
	check(program.Start())
	t.Cleanup(func() {
		input.Close()
		if err := program.Wait(); err != nil {
			t.Errorf("`nestkey test-key` failed: %v\n%s", err, &messages)
		}
	})
	return &Key{requests: json.NewEncoder(input), answers: json.NewDecoder(output)}
}

// Create does what navigator.credentials.create does on a page at origin, and returns the JSON
// that the page would send to its server.
//
// options is WebAuthn's creation options, alone or under "publicKey": as JSON in a []byte or a
// string, or as any value that marshals to it, such as what go-webauthn's BeginRegistration returns.
func (k *Key) Create(options any, origin string) ([]byte, error) {
	return k.call("create", options, origin)
}

// Get is as [Key.Create], for navigator.credentials.get. Of several passkeys, it uses the newest.
func (k *Key) Get(options any, origin string) ([]byte, error) {
	return k.call("get", options, origin)
}

func (k *Key) call(method string, options any, origin string) ([]byte, error) {
	if encoded, ok := options.([]byte); ok {
		options = json.RawMessage(encoded)
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if err := k.requests.Encode(map[string]any{method: options, "origin": origin}); err != nil {
		return nil, fmt.Errorf("cannot send the options to the test key: %w", err)
	}
	var answer struct {
		Result json.RawMessage `json:"result"`
		Error  *Error          `json:"error"`
	}
	if err := k.answers.Decode(&answer); err != nil {
		return nil, fmt.Errorf("the test key did not answer: %w", err)
	}
	if answer.Error != nil {
		return nil, answer.Error
	}
	return answer.Result, nil
}
