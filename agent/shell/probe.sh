# Prints what the board is, as raw sections, and finds the folder that the farm may use.
# It arrives on standard input, since nothing can be pushed before that folder is known:
# after sensors.sh, and before the calls that read the board types' facts.
# shellcheck shell=sh disable=SC2154  # The worker sets $boundary and $folder.

section() { printf '\n%s %s\n' "$boundary" "$1"; }

# show NAME FILE...
show() {
    name=$1; shift
    [ -r "$1" ] || return 0
    section "$name"
    cat "$@" 2>/dev/null
}

# show_lines NAME TEXT FILE...: only the lines with TEXT, since the rest of the file is not ours to take.
show_lines() {
    name=$1 text=$2; shift 2
    [ -r "$1" ] || return 0
    section "$name"
    # grep's own limit saves a process, but holds for each file.
    if [ $# = 1 ]; then grep -F -m 5 -e "$text" "$1"; else grep -h -F -e "$text" "$@" | head -n 5; fi 2>/dev/null
}

show_names() {
    name=$1; shift
    [ -e "$1" ] || return 0
    section "$name"
    echo "$@"
}

show_property() {
    command -v getprop >/dev/null || return 0
    section "$1"
    getprop "$1"
}

# In one process. Of the system, release, version and machine, only the version has spaces.
show_uname() {
    words=$(uname -srvm)
    system=${words%% *} machine=${words##* } words=${words#* }
    release=${words%% *} words=${words#* }
    section uname
    printf '%s\n' "$system" "$release" "$machine" "${words% *}"
}

# Mounts such as /home and /tmp are often read-only or noexec, and only trying tells.
usable() {
    [ -d "$1" ] || mkdir -p "$1" 2>/dev/null || return 1
    # shellcheck disable=SC3067  # Every shell on a board has -O.
    [ -O "$1" ] || return 1
    { echo '#!/bin/sh' >"$1/try.$$"; } 2>/dev/null && chmod +x "$1/try.$$" && [ -x "$1/try.$$" ]
    set -- "$1" $?
    rm -f "$1/try.$$" 2>/dev/null
    return "$2"
}

find_folder() {
    if [ -n "$folder" ]; then
        set -- "$folder"
    else
        user=${USER:-$user_id}
        set -- "${HOME:-/nonexistent}/.cache/inferfarm" "/var/tmp/inferfarm-$user" "/tmp/inferfarm-$user"
        # `adb root`, and a reboot after it, change the user. The first folder stays with the one who made it.
        [ -d /data/local/tmp ] && set -- /data/local/tmp/inferfarm "/data/local/tmp/inferfarm-$user_id" "$@"
    fi
    for candidate; do
        if usable "$candidate"; then
            section folder
            echo "$candidate"
            section df
            df -Pk "$candidate" 2>/dev/null
            return
        fi
    done
}

umask 077
user_id=$(id -u)
find_folder
show_uname
show os-release /etc/os-release
section boot-id
{ read -r boot_id </proc/sys/kernel/random/boot_id; } 2>/dev/null && echo "$boot_id"
show cpuinfo /proc/cpuinfo
show_lines affinity Cpus_allowed_list /proc/self/status
show meminfo /proc/meminfo
show interrupts /proc/interrupts
section user-id
echo "$user_id"
section taskset
command -v taskset
section clock
date +%s
section sensors
describe_sensors
sample_sensors
section missing
for tool in sha256sum setsid; do
    command -v "$tool" >/dev/null || echo "$tool"
done
