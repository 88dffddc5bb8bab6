#!/usr/bin/env bash
# guest.sh before|after: what booted.sh has its machine do, before and after the power cut.
set -Eeuo pipefail
[[ ${half:-} ]] || { echo "guest.sh is only for the machine that booted.sh makes" >&2 && exit 2; }
trap 'echo "guest: status $?"' EXIT
trap 'echo "line $LINENO failed: $BASH_COMMAND" && journalctl -n 30' ERR
export HOME=/root SYSTEMD_PAGER=''
model=/usr/share/doc/nnt/examples/quadrants.ini
cd /srv

app() {
    setpriv --reuid app --regid app --init-groups --reset-env env XDG_RUNTIME_DIR=/run/user/1000 "$@"
}

eventually() {
    local deadline=$((SECONDS + 300))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 2
    done
}

# logged PATTERN COUNT: at least so many of this boot's lines match.
logged() {
    (($(journalctl -b -u nntd | grep -c "$1" || true) >= $2))
}

try_install() {
    dpkg --install /nnt.deb
    systemctl is-active nntd.socket nnt-tune.timer
    install -D /check/prelu.so /usr/local/lib/nnt/plugins/prelu.so
    install -d -o nnt /srv/swap
    printf '%s\n' 'plugin-dir = /usr/local/lib/nnt/plugins' 'swap-dir = /srv/swap' \
        'max-cpu-load = 100' >>/etc/nnt/nntd.conf
    mkdir /etc/systemd/system/nntd.service.d
    printf '%s\n' '[Service]' MemoryMax=100M ReadWritePaths=/srv/swap \
        >/etc/systemd/system/nntd.service.d/override.conf
    systemctl daemon-reload
    systemctl try-restart nntd.service
    app nntctl status | grep '^allowance  *90.0 MiB'
}

try_training() {
    awk 'BEGIN { print "x,y,quadrant"; for (x = -9; x < 10; x += 2) for (y = -9; y < 10; y += 2)
        print x / 10 "," y / 10 "," (y > 0 ? "n" : "s") (x > 0 ? "e" : "w") }' >points.csv
    printf 'x,y\n-0.6,0.7\n' >point.csv
    local user
    for user in command app; do
        $user nntctl model add plane $model --seed 1
        $user nntctl dataset add points points.csv --label quadrant
        $user nntctl train plane --data points --epochs 30 --seed 1 --threads 2 | tail -n 1
        $user nntctl infer plane point.csv --top 1 | grep -w nw
    done
    sed 's/^activation = relu/[slope]\ntype = prelu/' $model >plugin.ini
    app nntctl model add plugin plugin.ini
    app nntctl train plugin --data points --epochs 1
    # A sandbox that lacks a part would be a warning.
    [[ -z $(journalctl -q -u nntd -p warning) ]]
    journalctl NNT_RUN=2 NNT_USER=1000 | grep 'run 2 is done'
}

try_tuning() {
    app nntctl model add fresh $model --seed 1
    app nntctl tune add personal --model fresh --data points --epochs 10 --seed 1
    systemctl start nnt-tune.service
    eventually logged 'and promoted' 1
    app nntctl tune rollback personal | grep 'rolled back'
}

try_mistake() {
    echo 'thread = 1' >>/etc/nnt/nntd.conf
    systemctl stop nntd.service
    (app timeout 60 nntctl status 2>&1 || true) | grep 'cannot start: /etc/nnt/nntd.conf:'
    sed -i '$d' /etc/nnt/nntd.conf
    app nntctl status | grep /run/nnt/socket
}

try_restarts() {
    local resumed='training from step [1-9]'
    app nntctl train fresh --data points --epochs 1000000 --checkpoint-every 100 --detach
    app nntctl checkpoint save 5
    systemctl restart nntd.service
    eventually logged "$resumed" 1
    dpkg --install /nnt.deb
    eventually logged "$resumed" 2
    systemctl kill --kill-whom=main --signal=STOP nntd.service
    eventually logged 'Watchdog timeout' 1
    eventually logged "$resumed" 3
    app nntctl dataset append points points.csv --label quadrant
}

# With no client but the timer.
try_recovery() {
    eventually logged 'training from step [1-9]' 1
    app nntctl run cancel 5
    app nntctl dataset list | grep -w 200
    nntctl check
}

try_backup() {
    local state=/var/lib/nnt
    nntctl backup monday
    app nntctl model rm plane
    systemctl stop nnt-tune.timer nntd.socket nntd.service
    mv $state $state.damaged
    cp -a monday $state
    chown -R --reference=$state.damaged $state
    systemctl start nnt-tune.timer nntd.socket nntd.service
    app nntctl infer plane point.csv --top 1 | grep -w nw
}

try_user_units() {
    loginctl enable-linger app
    systemctl start user@1000.service
    app systemctl --user enable --now nntd.socket nnt-tune.timer
    app nntctl model add plane $model
    app nntctl train plane --data random:64 --epochs 1
    app systemctl --user start nnt-tune.service
    app systemctl --user is-active nntd.service
    systemctl stop user@1000.service
}

try_removal() {
    dpkg --remove nnt
    [[ -z $(systemctl list-units --no-legend --state=active,failed 'nnt*') ]]
    dpkg --install /nnt.deb
    nntctl infer plane point.csv --top 1 | grep -w nw
    dpkg --purge nnt
    [[ -z $(systemctl list-units --no-legend --state=active,failed 'nnt*') ]]
    [[ ! -e /etc/nnt && -e /var/lib/nnt/nnt.db ]]
}

case $1 in
before) parts=(install training tuning mistake restarts) ;;
after) parts=(recovery backup user_units removal) ;;
esac
for part in "${parts[@]}"; do
    echo "== $part, at $SECONDS s"
    "try_$part"
done
