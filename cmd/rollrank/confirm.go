package main

import (
	"bufio"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

func addYesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "go ahead without asking")
}

// confirm asks on standard error, and fails unless the answer is yes.
func confirm(cmd *cobra.Command, alreadyAgreed bool) error {
	if alreadyAgreed {
		return nil
	}
	cmd.PrintErr("Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was changed: answer yes, or pass --yes")
}
