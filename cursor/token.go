package cursor

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/chacha20poly1305"
)

// A token is the unpadded URL-safe base64 of
//
//	version (1) | issued, Unix ms (6) | random (12) | ciphertext | tag (16)
//
// The first three fields, padded with zeros, are the XChaCha20-Poly1305 nonce,
// which authenticates them. A nonce repeats only if 96 random bits do within
// one millisecond. The purpose is the associated data.
//
// Issued tokens must open in every later release: a change needs a new version.
const (
	version    = 1
	randomAt   = 7
	headerSize = randomAt + 12
	nonceSize  = chacha20poly1305.NonceSizeX
	overhead   = headerSize + chacha20poly1305.Overhead
)

// MaxLength is the length of the longest token, in characters.
const MaxLength = 4096

const maxPayload = MaxLength/4*3 - overhead

var (
	encoding = base64.RawURLEncoding.Strict()

	errMalformed = fmt.Errorf("%w: malformed", ErrInvalid)
	errForeign   = fmt.Errorf("%w: altered, or issued for another list", ErrInvalid)
	errExpired   = fmt.Errorf("%w: expired", ErrInvalid)
	errNoPurpose = errors.New("cursor: the purpose is empty")
)

// scratch is the working memory for one token.
type scratch struct {
	nonce   [nonceSize]byte // its tail stays zero
	label   []byte
	raw     []byte
	text    []byte
	payload bytes.Buffer
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Seal is Encode for a position that the caller has already turned into bytes.
func (c *Codec) Seal(purpose string, payload []byte) (string, error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	s.payload.Reset()
	s.payload.Write(payload)
	return c.seal(s, purpose)
}

// Open returns the payload of a token that Seal issued for purpose, or ErrInvalid.
func (c *Codec) Open(purpose, token string) ([]byte, error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	payload, err := c.open(s, purpose, token)
	return bytes.Clone(payload), err
}

// seal returns the token for s.payload.
func (c *Codec) seal(s *scratch, purpose string) (string, error) {
	if purpose == "" {
		return "", errNoPurpose
	}
	if s.payload.Len() > maxPayload {
		return "", fmt.Errorf("cursor: the position takes %d bytes; a token holds %d", s.payload.Len(), maxPayload)
	}
	binary.BigEndian.PutUint64(s.nonce[:], version<<56|uint64(time.Now().UnixMilli())<<16>>8)
	rand.Read(s.nonce[randomAt:headerSize])
	s.label = append(s.label[:0], purpose...)
	s.raw = c.keys[0].Seal(append(s.raw[:0], s.nonce[:headerSize]...), s.nonce[:], s.payload.Bytes(), s.label)
	s.text = encoding.AppendEncode(s.text[:0], s.raw)
	return string(s.text), nil
}

// open returns a payload that lives in s.
func (c *Codec) open(s *scratch, purpose, token string) ([]byte, error) {
	if purpose == "" {
		return nil, errNoPurpose
	}
	if len(token) > MaxLength {
		return nil, errMalformed
	}
	var err error
	s.raw, err = encoding.AppendDecode(s.raw[:0], []byte(token))
	// The decoder skips line breaks, which would give a token many spellings.
	if err != nil || encoding.EncodedLen(len(s.raw)) != len(token) || len(s.raw) < overhead || s.raw[0] != version {
		return nil, errMalformed
	}
	copy(s.nonce[:], s.raw[:headerSize])
	s.label = append(s.label[:0], purpose...)
	s.payload.Reset()
	s.payload.Grow(len(s.raw))
	for _, key := range c.keys {
		// Not in place: a failed attempt wipes its output.
		payload, err := key.Open(s.payload.AvailableBuffer(), s.nonce[:], s.raw[headerSize:], s.label)
		if err != nil {
			continue
		}
		issued := time.UnixMilli(int64(binary.BigEndian.Uint64(s.nonce[:]) << 8 >> 16))
		if c.maxAge > 0 && time.Since(issued) > c.maxAge {
			return nil, errExpired
		}
		return payload, nil
	}
	return nil, errForeign
}
