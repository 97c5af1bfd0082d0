package template

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// bootModules returns the files that a kernel must load to reach the disk and
// the link, each after those that it depends on. The tree is the kernel's
// folder in /usr/lib/modules.
func bootModules(tree fs.FS) ([]string, error) {
	builtIn, err := moduleIndex(tree, "modules.builtin")
	if err != nil {
		return nil, err
	}
	loadable, err := moduleIndex(tree, "modules.dep")
	if err != nil {
		return nil, err
	}
	var order []string
	for _, name := range []string{"virtio_mmio", "virtio_blk", "virtio_console", "ext4"} {
		if builtIn[name] == nil && loadable[name] == nil {
			return nil, fmt.Errorf("the kernel has no %s driver", name)
		}
		// A line names a module and then all that it needs, the most basic last.
		for _, file := range slices.Backward(loadable[name]) {
			if !slices.Contains(order, file) {
				order = append(order, file)
			}
		}
	}
	return order, nil
}

// moduleIndex returns the files on each line, by the name of the line's module.
func moduleIndex(tree fs.FS, file string) (map[string][]string, error) {
	data, err := fs.ReadFile(tree, file)
	if err != nil {
		return nil, err
	}
	index := map[string][]string{}
	for line := range strings.Lines(string(data)) {
		if files := strings.Fields(strings.Replace(line, ":", " ", 1)); len(files) > 0 {
			index[moduleName(files[0])] = files
		}
	}
	return index, nil
}

func moduleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return name
}
