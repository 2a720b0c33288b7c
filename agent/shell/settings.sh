# Governors and Android properties outlive a job. Each is journalled before it is set, so that the next holder of
# the lock can restore it even if this one is killed. A name with a leading / is a file, and may be a pattern.
# shellcheck shell=sh disable=SC2154  # agent.sh sets $root, and lock.sh $boot.

journal=$root/journal

read_setting() {
    case $1 in
        /*) { read -r now <"$1"; } 2>/dev/null || now=missing ;;
        *) now=$(getprop "$1") ;;
    esac
}

write_setting() {
    case $1 in
        /*) [ -e "$1" ] && echo "$2" >"$1" ;;
        *) setprop "$1" "$2" ;;
    esac
}

# apply_settings FILE, whose lines are: name, the values that may be read back as ",a,b,", the value to set.
apply_settings() {
    [ -f "$1" ] || return 0
    while read -r names accepted value; do
        for name in $names; do
            read_setting "$name"
            echo "$boot $name $now" >>"$journal" || return 1
            write_setting "$name" "$value"
            read_setting "$name"
            case $accepted in
                *",$now,"*) ;;
                *) echo "$name is '$now' after it was set to '$value'. Setting it needs root, or \`adb root\`." >&2; return 1 ;;
            esac
        done
    done <"$1"
}

restore_settings() {
    [ -f "$journal" ] || return 0
    while read -r journal_boot name value; do
        [ "$journal_boot" = "$boot" ] && write_setting "$name" "$value" 2>/dev/null
    done <"$journal"
    rm -f "$journal"
}
