#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It makes a system of the packages on the disk, and starts systemd,
# which runs the job.
set -e
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module" 2>/dev/null || true; done # some need another processor
mount -t ext4 -o nobarrier /dev/vda /new
mkdir -p /new/usr/lib/modules
mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 modules /new/usr/lib/modules
cp -a /opt /new

cd /new
mkdir -p dev proc sys run home/root srv mnt tmp var/tmp var/lib var/log home/tester
ln -sfn ../run var/run
chmod 1777 tmp var/tmp
chown 1000:1000 home/tester

# Few services, since each takes seconds to start.
rm -rf etc/systemd/system etc/systemd/user \
    usr/lib/systemd/*/*.target.wants usr/lib/systemd/*-generators
mkdir -p etc/systemd/system
echo 0123456789abcdef0123456789abcdef >etc/machine-id
echo '127.0.0.1 localhost' >etc/hosts
: >etc/resolv.conf # for the tests of the network to cover
for account in root:0 messagebus:100 tester:1000 nobody:65534; do
    name=${account%:*} id=${account#*:}
    echo "$name:x:$id:$id::/home/$name:/bin/bash" >>etc/passwd
    echo "$name:x:$id:" >>etc/group
    echo "$name:*:19000:0:99999:7:::" >>etc/shadow
done
echo tester:100000:65536 | tee etc/subuid >etc/subgid
mkdir -p etc/systemd/user/sockets.target.wants
ln -s /usr/lib/systemd/user/dbus.socket etc/systemd/user/sockets.target.wants

# Runs a command as a desktop's terminal would: in a scope of the user's own systemd.
mkdir -p usr/local/bin
cat >usr/local/bin/as-user <<'SCRIPT'
#!/bin/sh
exec setpriv --reuid tester --regid tester --clear-groups env HOME=/home/tester USER=tester \
    XDG_RUNTIME_DIR=/run/user/1000 systemd-run --user --scope --quiet "$@"
SCRIPT
chmod 755 usr/local/bin/as-user

cat >etc/systemd/system/job.service <<'UNIT'
[Unit]
Wants=dbus.socket systemd-journald.socket user@1000.service
After=dbus.socket user@1000.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
WorkingDirectory=/opt/writ
Environment=PATH=/opt/writ/build:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin LANG=C.UTF-8
IgnoreSIGPIPE=no
TasksMax=infinity
ExecStart=/bin/sh -c '{ bash /opt/job.sh; echo "the job ended with $$?"; } 2>&1 | cat >/dev/console'
UNIT
printf '[Manager]\nDefaultTimeoutStartSec=infinity\n' >etc/systemd/system.conf
exec switch_root /new /usr/lib/systemd/systemd --unit=job.service
