#!/bin/sh
# Writes a stand-in for Slurm's tarball, which installs empty files where the real one has its own.
# Arguments: its version, then the plugins that it is to have.
set -eu
version=$1
shift
cd "$(mktemp -d)"
mkdir -p slurm/contribs/pam_slurm_adopt slurm/contribs/pmi2 slurm/contribs/nss_slurm /var/cache/slurmforge

# Arguments: FOLDER PATH...
installs() {
    folder=$1
    shift
    # shellcheck disable=SC2016 # make expands it.
    { printf 'all:\ninstall:\n' && printf '\tinstall -D /usr/bin/true $(DESTDIR)/usr/%s\n' "$@"; } >"slurm/$folder/Makefile"
}

# shellcheck disable=SC2046 # One word for each plugin.
installs . bin/srun sbin/slurmd sbin/slurmstepd sbin/slurmctld lib/systemd/system/slurmd.service \
    include/slurm/slurm.h $(printf 'lib64/slurm/%s.so ' "$@")
installs contribs/pam_slurm_adopt lib64/security/pam_slurm_adopt.so
installs contribs/pmi2 lib64/libpmi2.so.0
installs contribs/nss_slurm lib64/libnss_slurm.so.2
printf '  Version:\t%s\n' "$version" >slurm/META
echo '#!/bin/sh' | install /dev/stdin slurm/configure
tar -cf /var/cache/slurmforge/slurm-25.05.3.tar.bz2 slurm
