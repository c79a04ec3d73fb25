# shellcheck shell=sh
# Names the files that a bundle takes from this host, and the secrets to mask wherever they appear.
# Each line is `file PATH`, `key BASE64` or `password TEXT`.
configuration=$(find -L /etc/slurm -maxdepth 3 -type f \( -name '*.conf' -o -name 'topology.yaml' \) \
    2>/dev/null | sort)

# values PATTERN: what follows each match, in the files that stdin lists.
values() {
    while IFS= read -r file; do
        [ ! -f "$file" ] || sed -nE "s/$1//Ip" "$file"
    done
}

setting() {
    echo "$configuration" | values "^[[:space:]]*$1[[:space:]]*=[[:space:]]*\"?" | sed 's/[" #].*//'
}

{
    printf '%s\n' /etc/munge/munge.key /etc/slurm/*.key /etc/slurm/*.jwks /etc/slurm/*.pem
    setting StateSaveLocation | sed 's|$|/jwt_hs256.key|'
    setting AuthAltParameters | tr , '\n' | sed -nE 's/^(jwt_key|jwks)=//p'
} | while IFS= read -r file; do
    [ ! -f "$file" ] || echo "key $(head -c 16384 "$file" | base64 -w0)"
done

printf '%s\n' "$configuration" /etc/sssd/sssd.conf /etc/sssd/conf.d/*.conf /root/.my.cnf |
    values '^[#[:space:]]*[a-z_]*(pass|password|authtok)[[:space:]]*=[[:space:]]*' |
    sed 's/^/password /'

{
    echo "$configuration"
    setting '(Slurmctld|Slurmd)?LogFile' | sed "s/%[hn]/$(hostname -s)/g"
    echo /var/log/munge/munged.log
} | while IFS= read -r file; do
    [ ! -f "$file" ] || printf 'file %s\n' "$file"
done
