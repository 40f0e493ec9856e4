package handler

import "syscall"

// ownGroup also ends the command if its worker is killed, as the job will run again elsewhere.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
