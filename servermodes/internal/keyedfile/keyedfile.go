// Package keyedfile stores records by id in one JSON object, as claudebox does,
// with a "version" beside them. claudebox's own files have none.
package keyedfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"agentbox/internal/statefile"
)

const versionKey, version = "version", "1"

// Read returns no records for a missing file.
func Read[T any](path string) (map[string]T, error) {
	records := map[string]T{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return records, nil
	}
	if err != nil {
		return nil, err
	}
	damaged := func(err error) error { return fmt.Errorf("%s is damaged: %w; mend it or delete it", path, err) }
	var raw map[string]json.RawMessage
	if err := json.Unmarshal(data, &raw); err != nil {
		return nil, damaged(err)
	}
	if found, ok := raw[versionKey]; ok && string(found) != version {
		return nil, fmt.Errorf("%s has format version %.20s, and this agentbox reads %s; install a newer agentbox", path, found, version)
	}
	delete(raw, versionKey)
	for id, encoded := range raw {
		var record T
		if err := json.Unmarshal(encoded, &record); err != nil {
			return nil, damaged(err)
		}
		records[id] = record
	}
	return records, nil
}

// Write replaces the file atomically.
func Write[T any](path string, records map[string]T) error {
	raw := map[string]json.RawMessage{versionKey: json.RawMessage(version)}
	for id, record := range records {
		encoded, err := json.Marshal(record)
		if err != nil {
			return err
		}
		raw[id] = encoded
	}
	return statefile.Write(path, raw)
}
