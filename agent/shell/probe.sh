# Prints what the board is, as raw sections, and finds the folder that the farm may use.
# It arrives on standard input, since nothing can be pushed before that folder is known.
# shellcheck shell=sh disable=SC2154  # The worker sets $boundary and $folder.

section() { printf '\n%s %s\n' "$boundary" "$1"; }

show() {
    [ -r "$2" ] || return 0
    section "$1"
    cat "$2" 2>/dev/null
}

# Mounts such as /home and /tmp are often read-only or noexec, and only trying tells.
usable() {
    [ -d "$1" ] || mkdir -p "$1" 2>/dev/null || return 1
    # shellcheck disable=SC3067  # Every shell on a board has -O.
    [ -O "$1" ] || return 1
    (echo '#!/bin/sh' >"$1/try.$$") 2>/dev/null && chmod +x "$1/try.$$" && [ -x "$1/try.$$" ]
    set -- "$1" $?
    rm -f "$1/try.$$" 2>/dev/null
    return "$2"
}

find_folder() {
    if [ -n "$folder" ]; then
        set -- "$folder"
    else
        set -- "${HOME:-/nonexistent}/.cache/inferfarm" "/var/tmp/inferfarm-$USER" "/tmp/inferfarm-$USER"
        [ -d /data/local/tmp ] && set -- /data/local/tmp/inferfarm "$@"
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
find_folder
section uname
uname -s; uname -r; uname -m; uname -v
show os-release /etc/os-release
show boot-id /proc/sys/kernel/random/boot_id
show cpuinfo /proc/cpuinfo
show meminfo /proc/meminfo
section missing
for tool in sha256sum setsid; do
    command -v "$tool" >/dev/null || echo "$tool"
done
