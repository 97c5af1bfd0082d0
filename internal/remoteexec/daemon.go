package remoteexec

import "syscall"

// Run runs a program of the server's own, and returns its status once it has ended.
func (r *Reaper) Run(args []string, attr *syscall.ProcAttr) (uint8, error) {
	_, ended, err := r.start(args[0], args, attr)
	if err != nil {
		return 0, err
	}
	return <-ended, nil
}
