package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	library = "docker.io/library/"
	// tagFile names the template, within its files and so within its export.
	tagFile = "tag"
)

type image struct {
	Name, ID string
	Created  time.Time
}

func qualify(name string) string {
	if !strings.Contains(name, "/") {
		return library + name
	}
	return name
}

func (f *fake) image(name string) int {
	return slices.IndexFunc(f.Templates, func(i image) bool { return i.Name == qualify(name) })
}

func (f *fake) store(name string, fill func(root string) error) error {
	stored := image{Name: name, Created: time.Now()}
	stored.ID = fmt.Sprintf("%x", sha256.Sum256([]byte(stored.Created.String())))
	root := f.path("images", stored.ID)
	if err := cmp.Or(os.MkdirAll(root, 0o755), fill(root), os.WriteFile(filepath.Join(root, tagFile), []byte(name), 0o644)); err != nil {
		return err
	}
	f.Templates = append(slices.DeleteFunc(f.Templates, func(i image) bool { return i.Name == name }), stored)
	return nil
}

func (f *fake) unpack(name, root string) error {
	if name == "" {
		return makeBase(root)
	}
	i := f.image(name)
	if i < 0 {
		return errors.New("request failed: 403 Forbidden: pull failed")
	}
	return do("cp", "-a", f.path("images", f.Templates[i].ID), root)
}

func (f *fake) template(args []string) error {
	return choose(args, map[string]handler{"ls": f.listTemplates, "save": f.saveTemplate, "load": f.loadTemplate, "rm": f.removeTemplate})
}

func (f *fake) listTemplates(args []string) error {
	if _, err := parseJSON(newFlags(), args, 0, 0); err != nil {
		return err
	}
	var rows []object
	for _, stored := range f.Templates {
		colon := strings.LastIndex(stored.Name, ":")
		repository, id := stored.Name[:colon], stored.ID
		if !f.from(53) {
			id = id[:12]
		}
		if f.Minor == 47 {
			repository = strings.TrimPrefix(repository, library)
		}
		rows = append(rows, object{"id": id, "repository": repository, "tag": stored.Name[colon+1:], "flavor": "shell", "created_at": stored.Created, "size": 588725040})
	}
	return printList(f, "images", rows)
}

func (f *fake) saveTemplate(args []string) error {
	flags := newFlags()
	file := flags.StringP("output", "o", "", "")
	rest, err := parse(flags, args, 2, 2)
	if err != nil {
		return err
	}
	box, err := f.find(rest[0])
	if err != nil {
		return err
	}
	if box.Running {
		return errors.New("cannot save a running sandbox; stop it first")
	}
	err = f.store(qualify(rest[1]), func(root string) error { return do("cp", "-a", f.folder(box, "root")+"/.", root) })
	if err != nil || *file == "" {
		return err
	}
	return do("tar", "-cf", *file, "-C", f.path("images", f.Templates[f.image(rest[1])].ID), ".")
}

func (f *fake) loadTemplate(args []string) error {
	rest, err := parse(newFlags(), args, 1, 1)
	if err != nil {
		return err
	}
	name, err := output("tar", "-xOf", rest[0], "./"+tagFile)
	if err != nil {
		return errors.New("not an image archive")
	}
	return f.store(name, func(root string) error { return do("tar", "-xf", rest[0], "-C", root) })
}

func (f *fake) removeTemplate(args []string) error {
	flags := newFlags()
	force := f.forceFlag(flags)
	rest, err := parse(flags, args, 1, 1)
	if err != nil {
		return err
	}
	i := f.image(rest[0])
	if i < 0 {
		return errors.New("no such image")
	}
	if agreed, err := confirm(*force, "Remove the template?"); !agreed {
		return cmp.Or(err, errors.New("cancelled"))
	}
	f.Templates = slices.Delete(f.Templates, i, i+1)
	return nil
}
