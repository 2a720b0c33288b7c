# launch.sh COMMAND_FILE: leads a repeat's session, in the repeat's folder, and prints the command's status.
# Only a process inside the session can tell its id, its status and its CPU time, since some setsids always fork.
# shellcheck shell=sh

# In blocks of 512 bytes: 256 MiB for any one file, so that a runaway log cannot fill the disk.
FILE_LIMIT=524288

# A command may signal its whole group, as `kill 0` does.
trap : HUP INT TERM
echo $$ >pid || exit 1
times >cpu-time
# Whoever ends a repeat writes `ending` and then reads `pid`, so one of the two sees the other.
# shellcheck disable=SC3045,SC1090  # Every shell on a board has ulimit -c.
(ulimit -f "$FILE_LIMIT"; ulimit -c 0; [ ! -e ending ] && exec >stdout 2>stderr && . "$1")
status=$?
times >>cpu-time
echo "$status"
