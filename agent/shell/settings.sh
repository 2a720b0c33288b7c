# Android properties outlive a job and are device-wide. Each is journalled before it is set, so that the next
# holder of the lock can restore it even if this one is killed.
# shellcheck shell=sh disable=SC2154  # agent.sh sets $root, and lock.sh $boot.

journal=$root/journal

# apply_settings FILE, whose lines are: name, the values that may be read back as ",a,b,", the value to set.
apply_settings() {
    [ -f "$1" ] || return 0
    while read -r name accepted value; do
        echo "$boot $name $(getprop "$name")" >>"$journal"
        setprop "$name" "$value"
        now=$(getprop "$name")
        case $accepted in
            *",$now,"*) ;;
            *) echo "$name is '$now' after it was set to '$value'." >&2; return 1 ;;
        esac
    done <"$1"
}

restore_settings() {
    [ -f "$journal" ] || return 0
    while read -r journal_boot name value; do
        [ "$journal_boot" = "$boot" ] && setprop "$name" "$value" 2>/dev/null
    done <"$journal"
    rm -f "$journal"
}
