# shellcheck shell=sh
# Work on a host as a whole.
# Arguments: the action, then its own.
#   update    updates the operating system, without Slurm and NVIDIA's software. It fails if the kernel
#             that would boot next lacks the driver's module.
#   announce  tells the users the text, and gives them so many seconds to log out
#   await-sessions  fails unless, within two minutes, no srun or salloc runs here
action=$1
set -e

# Ubuntu's prebuilt modules have to follow the kernel.
held='^(slurm|libslurm|libpam-slurm|libpmi[0-9]|sackd|nvidia|libnvidia|libnvsdm|libnscq|nvlsm|cuda|libcuda|libxnvctrl|xserver-xorg-video-nvidia|firmware-nvidia|kmod-nvidia|datacenter-gpu-manager|enroot)'

with_apt() {
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    cp -R /etc/apt/preferences.d "$scratch/pins"
    dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\n' | awk -v held="$held" '$1 == "installed" && $2 ~ held {
        printf "Package: %s\nPin: version %s\nPin-Priority: 1001\n\n", $2, $3 }' >"$scratch/pins/00-slurmforge"
    set -- -qy -o "Dir::Etc::PreferencesParts=$scratch/pins" -o DPkg::Lock::Timeout=1800
    apt-get "$@" -o APT::Update::Error-Mode=any update
    dpkg --force-confold --configure --pending || true
    # It brings a new kernel, and removes nothing.
    set -- "$@" --with-new-pkgs -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold upgrade
    apt-get --download-only "$@"
    if apt-get --simulate "$@" | grep -Eq '^Inst (mariadb|mysql)'; then pause_slurmdbd; fi
    apt-get "$@"
}

with_dnf() {
    set -- -qy --refresh --nobest "--exclude=$(rpm -qa --qf '%{NAME}\n' | grep -E "$held" | paste -s -d ,)" upgrade
    dnf --downloadonly "$@"
    dnf -q check-update 'mariadb*' 'mysql*' >/dev/null || pause_slurmdbd
    dnf "$@"
}

# MariaDB may restart, and slurmdbd ignores a commit that fails.
pause_slurmdbd() {
    systemctl is-active --quiet slurmdbd || return 0
    trap 'systemctl start slurmdbd; rm -rf "$scratch"' EXIT
    systemctl stop slurmdbd
}

module_version() {
    modinfo -k "$1" -F version nvidia 2>/dev/null || modinfo -k "$1" -F version nvidia-current 2>/dev/null
}

prove_module() {
    [ -n "$driver" ] || return 0
    kernel=$(find /boot -name 'vmlinuz-[1-9]*' -printf '%f\n' | sort -V | tail -n 1)
    kernel=${kernel#vmlinuz-}
    [ -n "$kernel" ] || return 0
    if [ "$(module_version "$kernel")" != "$driver" ] && command -v dkms >/dev/null; then
        dkms autoinstall -k "$kernel" || true
    fi
    [ "$(module_version "$kernel")" != "$driver" ] || return 0
    echo "the kernel $kernel has no module of NVIDIA's driver $driver, so the host is not rebooted" >&2
    exit 1
}

case $action in
    update)
        scratch=$(mktemp -d)
        trap 'rm -rf "$scratch"' EXIT
        driver=$(module_version "$(uname -r)") || true
        if command -v apt-get >/dev/null; then with_apt; else with_dnf; fi
        prove_module
        ;;
    announce)
        printf '%s\n' "$2" | wall 2>/dev/null || true
        deadline=$(($(date +%s) + $3))
        while who | grep -Eq ' (pts/|tty)[0-9]' && [ "$(date +%s)" -lt $deadline ]; do sleep 2; done
        ;;
    await-sessions)
        for _ in $(seq 60); do
            pgrep -x 'srun|salloc' >/dev/null || exit 0
            sleep 2
        done
        echo "not rebooted, since that would end the job of an srun or salloc that has started here" >&2
        exit 1
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
