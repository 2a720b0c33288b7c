# Temperatures, clocks and power, read with shell built-ins alone so that sampling forks nothing.
# Each line is: uptime, file, value. A sensor that is missing or fails prints no line.
# shellcheck shell=sh

print_files() {
    { read -r now _ </proc/uptime; } 2>/dev/null || now=0
    for file; do
        { read -r value <"$file"; } 2>/dev/null && echo "$now $file $value"
    done
    return 0
}

# What does not change during a repeat.
describe_sensors() {
    print_files /sys/class/thermal/*/type /sys/class/thermal/thermal_zone*/trip_point_[0-9]_t* \
        /sys/class/hwmon/hwmon*/name /sys/class/hwmon/hwmon*/power[0-9]_label \
        /sys/devices/system/cpu/cpufreq/policy[0-9]/scaling_governor
}

# At most ten clock domains: on a large server, each read interrupts a core.
sample_sensors() {
    print_files /sys/class/thermal/thermal_zone*/temp /sys/class/thermal/cooling_device[0-9]/cur_state \
        /sys/class/hwmon/hwmon*/temp1_input /sys/class/hwmon/hwmon*/power[0-9]_input \
        /sys/devices/system/cpu/cpufreq/policy[0-9]/scaling_cur_freq \
        /sys/devices/system/cpu/cpufreq/policy[0-9]/scaling_max_freq
}

# snapshot RUN_FOLDER: the counters that witness a repeat. On a server with many cores, the interrupts are megabytes.
snapshot() {
    print_files /proc/uptime /proc/stat
    [ ! -e "$1/watch-interrupts" ] || cat /proc/interrupts 2>/dev/null
}
