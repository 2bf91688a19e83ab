package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)

// expanded replaces ${NAME} and ${NAME:-fallback} in a value that is already
// parsed, so that nothing in the environment can change the file's structure.
func (v value) expanded() value {
	if !v.present() {
		return v
	}
	return v.withText(variable.ReplaceAllStringFunc(v.text(""), func(reference string) string {
		match := variable.FindStringSubmatch(reference)
		name, fallback := match[1], match[2]
		switch content := os.Getenv(name); {
		case reference == "$${":
			return "${"
		case name == "":
			v.fail("has a ${ that is not ${NAME} or ${NAME:-fallback}: write $${ for the characters themselves")
		case content != "":
			return content
		case fallback == "":
			v.fail("needs the environment variable %s, which is empty or not set", name)
		}
		return strings.TrimPrefix(fallback, ":-")
	}))
}

// secret is the value of key, or the content of the file that key_file names.
// No message may quote it.
func (s section) secret(key string) value {
	direct, file := s.get(key).expanded(), s.get(key+"_file")
	if file.present() {
		if direct.present() {
			file.fail("cannot go with %s: keep one", key)
		}
		direct = file.withText(file.fileText())
		if isBlank(direct.node) {
			file.fail("the file is empty")
		}
	}
	if !direct.present() {
		return direct
	}
	// Editors and echo end a secret with a line break that is no part of it.
	return direct.withText(strings.TrimRight(direct.node.Value, "\r\n"))
}

func (v value) path() string {
	path := v.expanded().text("")
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.doc.folder, path)
}

// fileText names the path as the file spells it, in case a variable there
// holds the secret itself by mistake.
func (v value) fileText() string {
	text, err := readText(v.path())
	if err != nil {
		v.fail("cannot read the file %q: %v", v.text(""), err)
	}
	return text
}

const maxFileBytes = 32 << 20

// readText returns errors that do not repeat the path.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", withoutPath(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	switch {
	case err != nil:
		return "", withoutPath(err)
	case len(text) > maxFileBytes:
		return "", fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	case !utf8.Valid(text):
		return "", errors.New("it is not UTF-8 text: save it as UTF-8")
	}
	return string(text), nil
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
