# shellcheck shell=sh disable=SC2154
# Goes before switch.sh. Up to 24.11, srun loads the topology plugin only as it starts its step, and
# fails if that is of another version. So one that waits through the switch needs the old plugin.
#
# Where Slurm does not find a plugin by its name, it tries every file of the kind. So the old ones stay
# under other names. Until no such srun is left, a new one that would take their name gets another too.
at_boot=/etc/tmpfiles.d/slurmforge-plugins.conf

topology_plugins() {
    grep '/topology_[^/]*[.]so$' "$stage/$1" || true
}

# Runs while no srun can start. Leaves the names to keep free in $stage/hidden.
keep_late_plugins() {
    [ "$loads_late" = yes ] || return 0
    systemctl stop slurmforge-plugins 2>/dev/null || true
    waiting_sruns >/run/slurmforge-waiting
    [ -s /run/slurmforge-waiting ] || return 0
    for path in $(topology_plugins old-files); do
        if [ -e "$path" ]; then ln -f "$path" "${path%.so}-$from.so"; fi
        offered=${path%/*}/$new/${path##*/}
        if [ -e "$offered" ]; then
            mv "$offered" "${offered%.so}-$exact.so"
            echo "$path" | tee -a "$stage/stale" >>"$stage/hidden"
        fi
    done
}

# Options for apt.
sparing_hidden_names() {
    [ ! -s "$stage/hidden" ] || sed 's/^/-oDpkg::Options::=--path-exclude=/' "$stage/hidden"
}

give_names_back_later() {
    [ -s "$stage/hidden" ] || return 0
    xargs rm -f <"$stage/hidden"
    sed "s/^\(.*\)[.]so\$/C! & - - - - \1-$exact.so/" "$stage/hidden" >$at_boot
    cat >/run/slurmforge-plugins.sh <<'END'
for pid in $(cat /run/slurmforge-waiting); do
    while grep -qsx srun "/proc/$pid/comm" && ! grep -qs /topology_ "/proc/$pid/maps"; do sleep 2; done
done
while read -r _ path _ _ _ _ source; do [ -e "$path" ] || ln "$source" "$path"; done <"$1"
rm "$1"
END
    systemctl is-active --quiet slurmforge-plugins ||
        systemd-run --quiet --collect --unit=slurmforge-plugins sh /run/slurmforge-plugins.sh $at_boot
}
