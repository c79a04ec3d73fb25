# shellcheck shell=sh
# Goes before other scripts, and finds the Slurm that runs here, wherever it was installed.
# shellcheck disable=SC2034 # the scripts that follow read them
on_path=$(command -v scontrol) daemons=
# shellcheck disable=SC2013 # these paths have no blanks
for comm in $(grep -lsx -e slurmctld -e slurmdbd -e slurmd /proc/[0-9]*/comm); do
    read -r daemon <"$comm" || continue
    daemons="$daemons $daemon"
    if program=$(readlink "${comm%/*}/exe"); then PATH=${program%/*/*}/bin:$PATH; fi
    if own=$(tr '\0' '\n' <"${comm%/*}/environ" | grep '^SLURM_CONF='); then export "${own?}"; fi
done 2>/dev/null

