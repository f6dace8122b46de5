#!/bin/busybox sh
# Stands in for a cloud image: it runs the vendor data, or else the user data, of the volume labelled CIDATA.
/bin/busybox --install -s /bin
export PATH=/bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
while read -r module; do insmod "$module"; done </modules/order
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
stty -onlcr

# The power button.
for device in /dev/input/event*; do
	dd if="$device" of=/dev/null bs=24 count=1 2>/dev/null && kill -TERM -1 &
done

mount -t vfat -o ro "$(findfs LABEL=CIDATA)" /seed
if [ -s /seed/vendor-data ]; then sh /seed/vendor-data; else sh /seed/user-data; fi
exec /sbin/poweroff
