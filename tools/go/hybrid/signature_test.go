package hybrid_test

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"nestkey/hybrid"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load[T any](name string) (vectors T) {
	must(0, json.Unmarshal(must(os.ReadFile("../../../tests/data/"+name)), &vectors))
	return vectors
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

var signatures = load[struct {
	Groups []struct {
		Key   hexBytes `json:"cose_key"`
		Tests []struct {
			Comment            string
			Valid              bool
			Message, Signature hexBytes
		}
	}
}]("hybrid-vectors.json").Groups

func TestEachSignatureVectorGetsItsVerdict(t *testing.T) {
	if len(signatures) != 3 {
		t.Fatal("a level has no vectors")
	}
	for _, group := range signatures {
		for _, it := range group.Tests {
			if err := hybrid.Verify(group.Key, it.Message, it.Signature); (err == nil) != it.Valid {
				t.Errorf("%s: %v", it.Comment, err)
			}
		}
	}
}

func TestTruncatedAndAmbiguousInputIsRefused(t *testing.T) {
	key, it := signatures[0].Key, signatures[0].Tests[0]
	for length := range it.Signature {
		if hybrid.Verify(key, it.Message, it.Signature[:length]) == nil {
			t.Errorf("accepted %d bytes of the signature", length)
		}
	}
	keys := [][]byte{
		slices.Concat(key, []byte{0}),
		slices.Concat([]byte{0xa4, 0x03, 0x26}, key[1:]),       // The algorithm twice.
		slices.Concat([]byte{0xa3, 0x01, 0x18, 0x07}, key[3:]), // A needlessly long integer.
		slices.Concat([]byte{0xa3, 0x61, '1', 0x07}, key[3:]),  // A label as text.
		signatures[1].Key,
	}
	for length := range key {
		keys = append(keys, key[:length])
	}
	for _, key := range keys {
		if hybrid.Verify(key, it.Message, it.Signature) == nil {
			t.Errorf("accepted the key %.12x", key)
		}
	}
}
