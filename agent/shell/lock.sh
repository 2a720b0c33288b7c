# One benchmark at a time, whoever asks: a repeat outlives the connection and the worker that started it.
# The lock is one line: boot id, supervisor's pid, expiry in seconds of uptime, the repeat's folder.
# shellcheck shell=sh disable=SC2154  # agent.sh sets $root.

lock=$root/lock
boot=unknown
[ -r /proc/sys/kernel/random/boot_id ] && read -r boot </proc/sys/kernel/random/boot_id

# A board's wall clock may jump or start in 1970. Its uptime does neither.
read_uptime() {
    uptime=0
    [ -r /proc/uptime ] && IFS=. read -r uptime _ </proc/uptime
}

read_lock() { { read -r lock_boot lock_pid lock_expiry lock_repeat <"$lock"; } 2>/dev/null; }

lock_is_stale() {
    if ! read_lock; then
        # Either it is being written this instant, or the power failed while it was.
        sleep 1
        read_lock && return 1
        lock_boot=empty lock_pid=$uptime
        return 0
    fi
    [ "$lock_boot" != "$boot" ] || [ "$uptime" -gt "$lock_expiry" ] || ! kill -0 "$lock_pid" 2>/dev/null
}

create_lock() {
    set -C
    created=false
    { echo "$boot $$ $((uptime + $2 + 30)) $1" >"$lock"; } 2>/dev/null && created=true
    set +C
    $created
}

# take_lock REPEAT_FOLDER SECONDS
take_lock() {
    read_uptime
    create_lock "$1" "$2" && return 0
    [ -e "$lock" ] && lock_is_stale || return 1
    # Of several that find the same stale lock, only the one that makes this marker may remove it.
    mkdir "$root/broke-$lock_boot-$lock_pid-$lock_expiry" 2>/dev/null || return 1
    [ "$lock_boot" = "$boot" ] && end_repeat "$lock_repeat"
    rm -f "$lock"
    create_lock "$1" "$2"
}

drop_lock() { rm -f "$lock"; }
