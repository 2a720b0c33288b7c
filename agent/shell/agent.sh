# Runs repeats so that they survive a lost connection, end at their deadline and never overlap.
#
#   agent.sh FOLDER OWNER TOKEN begin                      make TOKEN the only one that may start repeats
#   agent.sh FOLDER OWNER TOKEN repeat NAME RUN SECONDS FILE...
#                                                          start NAME unless it was started, wait, print its files
#   agent.sh FOLDER OWNER TOKEN stop                       end the running repeat and refuse further ones
#   agent.sh FOLDER OWNER TOKEN end                        stop, and remove the working files
#
# OWNER names one enrolment of this board, and TOKEN one lease on it.
# shellcheck shell=sh

root=$1 owner=$2 token=$3 verb=$4
shift 4
work=$root/work/$owner
# shellcheck source=agent/shell/lock.sh
. "${0%/*}/lock.sh"
# shellcheck source=agent/shell/turns.sh
. "${0%/*}/turns.sh"
# shellcheck source=agent/shell/ending.sh
. "${0%/*}/ending.sh"
# shellcheck source=agent/shell/sensors.sh
. "${0%/*}/sensors.sh"
# shellcheck source=agent/shell/settings.sh
. "${0%/*}/settings.sh"
umask 077

# A repeat that has written this much is taken to have filled the disk itself, and gets the status of SIGXFSZ.
RUNAWAY_KIB=4096 FILE_TOO_LARGE=153
KILLED=137
# A sensor that is not connected may read as this much or more.
ABSURD_MILLIDEGREES=200000
# The worker fetches a result of this size or more by itself, in pieces.
INLINE_BYTES=262144

# remove PATH...: it starts no process if there is nothing to remove.
remove() {
    for path; do
        if [ -e "$path" ]; then
            rm -rf "$@"
            return
        fi
    done
}

holder_is() { { read -r holder <"$work/holder"; } 2>/dev/null && [ "$holder" = "$1" ]; }
holds_lease() { holder_is "$token"; }

own_repeat_has_lock() { read_lock && [ "$lock_boot" = "$boot" ] && [ "${lock_repeat%/*}" = "$work/repeats" ]; }

# stop_own_repeat HOLDER: it stops nothing once the holder has changed, as the repeat may then be the next lease's.
stop_own_repeat() {
    own_repeat_has_lock && holder_is "$1" || return 0
    end_repeat "$lock_repeat"
    # Its supervisor has yet to restore the settings, and to drop the lock.
    for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do
        own_repeat_has_lock && kill -0 "$lock_pid" 2>/dev/null && holder_is "$1" || return 0
        pause
    done
}

# For a supervisor that was killed before it could restore the settings.
restore_if_free() {
    [ -f "$journal" ] && take_lock "$work" 0 || return 0
    restore_settings
    drop_lock
}

begin() {
    [ -d "$work" ] || mkdir -p "$work" || exit 1
    echo "$token" >"$work/holder" || exit 1
    stop_own_repeat "$token"
    restore_if_free
    remove "$work/repeats" "$work/runs"
    mkdir "$work/repeats" "$work/runs"
}

stop() {
    holds_lease || exit 0
    echo "stopped-$token" >"$work/holder"
    stop_own_repeat "stopped-$token"
}

end() {
    holds_lease && stop
    restore_if_free
    ! holder_is "stopped-$token" || rm -rf "$work/repeats" "$work/runs"
}

# cool_down MILLIDEGREES SECONDS
cool_down() {
    left=$2
    while holds_lease; do
        hottest=
        for zone in /sys/class/thermal/thermal_zone*/temp /sys/class/hwmon/hwmon*/temp1_input; do
            { read -r degrees <"$zone" && [ "$degrees" -lt "$ABSURD_MILLIDEGREES" ]; } 2>/dev/null || continue
            [ "$degrees" -gt "${hottest:-0}" ] && hottest=$degrees
        done
        if [ -z "$hottest" ]; then
            echo "It has no temperature sensor. Remove \`cool_below\`." >&2
            return 1
        fi
        [ "$hottest" -lt "$1" ] && return 0
        if [ "$left" -le 0 ]; then
            echo "It was still at $((hottest / 1000)) C after $2 s. Raise \`cool_below\` or \`cool_timeout\`." >&2
            return 1
        fi
        left=$((left - 1))
        sleep 1
    done
    return 1
}

# A tool that cannot write may try for ever, or exit with 0 and leave half its output.
has_room() { echo >room && true >room; }

# watch_repeat SECONDS: keeps the deadline, and prints the sensors. Many repeats end during its first sleep.
watch_repeat() {
    if [ -s sensors ]; then period=1; else period=10; fi
    first_sleep=$((period < $1 ? period : $1))
    sleep "$first_sleep"
    # A process of its own, since reading a sensor may hang.
    (sleep $(($1 - first_sleep)); true >timed-out; end_repeat "$PWD") >/dev/null &
    while kill -0 $$; do
        sample_sensors
        has_room || { true >no-room; end_repeat "$PWD"; }
        sleep "$period"
    done
}

# run_command RUN_FOLDER SECONDS: sets $status.
run_command() {
    { describe_sensors; sample_sensors; } >sensors
    list_relatives_if_crowded
    snapshot "$1" >before
    # Without the brackets, the shell would keep a copy of this output, whose end tells that the supervisor has gone.
    (watch_repeat "$2") >>sensors &
    status=$(export INFERFARM_REPEAT="${PWD##*/}"; exec setsid sh "${0%/*}/launch.sh" "$1/command.sh")
    status=${status:-$KILLED}
    [ -e timed-out ] && status=timeout
    snapshot "$1" >after
    sample_sensors >>sensors
    end_repeat "$PWD" "$relatives"
    if [ -e no-room ] || ! has_room; then
        size=$(du -sk .)
        if [ "${size%%[!0-9]*}" -gt "$RUNAWAY_KIB" ]; then status=$FILE_TOO_LARGE; else status=unwritable; fi
    fi
    if [ "$status" != 0 ] || [ -e "$1/watch-kernel" ]; then dmesg 2>/dev/null | tail -n 200 >kernel; fi
}

# supervise FOLDER RUN SECONDS, in a session of its own.
supervise() {
    cd "$1" && echo "$boot $$" >supervisor || exit 1
    { read -r cool_below cool_seconds <"$work/runs/$2/cooling"; } 2>/dev/null || cool_below='' cool_seconds=0
    if ! take_lock "$1" $(($3 + 2 * cool_seconds)); then
        if [ -e "$lock" ]; then echo busy >status; else echo unwritable >status; fi
        exit 0
    fi
    restore_settings
    status=refused
    # Asked again under the lock: a newer lease or a cancellation may have come in between.
    { [ -z "$cool_below" ] || cool_down "$cool_below" "$cool_seconds"; } 2>stderr &&
        holds_lease && apply_settings "$work/runs/$2/settings" 2>stderr && run_command "$work/runs/$2" "$3"
    holds_lease || status=superseded
    restore_settings
    renew_turn
    drop_lock
    echo "$status" >status
    # Ends the timer's sleep and the sampler along with this process.
    kill -9 0
}

supervisor_lives() {
    { read -r supervisor_boot supervisor <"$1/supervisor"; } 2>/dev/null &&
        [ "$supervisor_boot" = "$boot" ] && kill -0 "$supervisor" 2>/dev/null
}

repeat() {
    name=$1 folder=$work/repeats/$1 run=$2 seconds=$3
    shift 3
    if ! holds_lease; then
        printf '\n%s status\nsuperseded\n' "$name"
        exit 0
    fi
    if [ ! -d "$folder" ]; then
        if turn_was_lost; then
            printf '\n%s status\nout-of-turn\n' "$name"
            exit 0
        fi
        renew_turn
        remove "$work"/repeats/*
        mkdir "$folder" || exit 1
        # The setsid of Android 11 returns at once, so what is waited for is the end of the supervisor's output.
        _=$(exec setsid sh "$0" "$root" "$owner" "$token" supervise "$folder" "$run" "$seconds" </dev/null 2>/dev/null)
    fi
    # Only after a reconnection is there anything left to wait for.
    until [ -s "$folder/status" ]; do
        sleep 1
        supervisor_lives "$folder" || break
    done
    cd "$work/repeats" || exit 1
    # One process for all. Given two files that exist, it heads each with its path, whose random name is the boundary.
    tail -c 1048576 /dev/null "$name/status" "$name/stdout" "$name/stderr" "$name/kernel" "$name/sensors" \
        "$name/before" "$name/after" "$name/cpu-time" 2>/dev/null
    printf '\n%s boot\n%s\n' "$name" "$boot"
    cd "$name" || exit 1
    # The names may be patterns, which are expanded here.
    # shellcheck disable=SC2048
    for file in $*; do
        [ -f "$file" ] || continue
        printf '\n%s %s\n' "$name" "$file"
        tail -c "$INLINE_BYTES" "$file"
    done
    exit 0
}

case $verb in
    begin | repeat | stop | end | supervise) "$verb" "$@" ;;
    *) exit 2 ;;
esac
