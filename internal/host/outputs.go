package host

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const maxOutputBytes = 1 << 20

var outputLine = regexp.MustCompile(`^([A-Za-z0-9_-]+)(=|<<)(.*)$`)

// parseOutputs reads CONCERTO_OUTPUT. Its errors quote no value. Even with an error
// it returns all that it could read, so that sensitive values still get masked.
// history has every value that a name was given, and under "" the lines that may be part of some value.
func parseOutputs(content string) (outputs map[string]string, history map[string][]string, err error) {
	outputs, history = map[string]string{}, map[string][]string{}
	if len(content) > maxOutputBytes {
		err = errors.New("CONCERTO_OUTPUT is larger than 1 MB")
	}
	lines := strings.Split(content, "\n")
	for i := 0; i < len(lines); i++ {
		if strings.TrimSpace(lines[i]) == "" {
			continue
		}
		parts := outputLine.FindStringSubmatch(lines[i])
		if parts == nil || LooksPadded(parts[1], parts[3]) {
			// It may be the rest of a value that should have been written with <<.
			history[""] = append(history[""], lines[i])
		}
		if parts == nil {
			if err == nil {
				err = fmt.Errorf("line %d of CONCERTO_OUTPUT is neither name=value nor name<<END", i+1)
			}
			continue
		}
		name, value := parts[1], parts[3]
		if parts[2] == "<<" {
			opened, end, crlf := i, strings.TrimSpace(value), strings.HasSuffix(value, "\r")
			for i++; i < len(lines) && lines[i] != end && (!crlf || lines[i] != end+"\r"); {
				i++
			}
			if i == len(lines) && err == nil {
				err = fmt.Errorf("the value that line %d of CONCERTO_OUTPUT opens with << is never closed", opened+1)
			}
			value = strings.Join(lines[opened+1:i], "\n")
		}
		outputs[name], history[name] = value, append(history[name], value)
	}
	return outputs, history, err
}

// LooksPadded reports whether an output may really be the last line of some base64, whose padding reads as "name=".
func LooksPadded(name, value string) bool {
	value = strings.TrimSuffix(value, "\r")
	return (value == "" || value == "=") && (len(name)+1+len(value))%4 == 0
}
