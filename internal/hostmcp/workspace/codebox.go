package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Imported is what became of codebox's configuration.
type Imported struct {
	// Workspaces are registered now, whether or not they were before.
	Workspaces []Workspace
	// Left says what was not carried over, and why.
	Left []string
}

// Import registers the workspaces of a codebox.json. It changes none that is registered.
func (s Store) Import(ctx context.Context, path string) (Imported, error) {
	data, err := readText(path)
	if err != nil {
		return Imported{}, fmt.Errorf("read codebox's configuration: %w\nName the file with: agentbox workspace import FILE", err)
	}
	var theirs struct {
		Workspaces []json.RawMessage `json:"workspaces"`
		Debug      bool              `json:"debug"`
	}
	if err := json.Unmarshal(data, &theirs); err != nil {
		return Imported{}, fmt.Errorf("%s is not a codebox configuration: %w", path, err)
	}
	var result Imported
	for _, key := range unknownKeys[File](data) {
		result.Left = append(result.Left, fmt.Sprintf("the setting %q: agentbox has no such setting", key))
	}
	err = s.Edit(ctx, func(file *File) error {
		file.Debug = file.Debug || theirs.Debug
		for i, entry := range theirs.Workspaces {
			w, err := file.adopt(ctx, entry)
			if err != nil {
				result.Left = append(result.Left, fmt.Sprintf("%s: %v", cmp.Or(w.Name, fmt.Sprint("entry ", i+1)), err))
				continue
			}
			result.Workspaces = append(result.Workspaces, w)
			for _, key := range unknownKeys[Workspace](entry) {
				result.Left = append(result.Left, fmt.Sprintf("the field %q of %s: agentbox has no such field", key, w.Name))
			}
		}
		return ctx.Err()
	})
	return result, err
}

func (f *File) adopt(ctx context.Context, entry json.RawMessage) (w Workspace, err error) {
	if err := json.Unmarshal(entry, &w); err != nil {
		return w, err
	}
	if err := w.Check(); err != nil {
		return w, err
	}
	if w.Path, err = Resolve(ctx, w.Path); err != nil {
		return w, err
	}
	if existing := f.Find(w.Name); existing == nil {
		f.Workspaces = append(f.Workspaces, w)
	} else if !reflect.DeepEqual(*existing, w) {
		return w, errors.New("a workspace of that name is registered with other settings; remove that one, and import again")
	}
	return w, nil
}

// unknownKeys lists the members of a JSON object that T has no field for.
func unknownKeys[T any](object []byte) []string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // The caller has decoded it once.
	for field := range reflect.TypeFor[T]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		maps.DeleteFunc(members, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, name) })
	}
	return slices.Sorted(maps.Keys(members))
}
