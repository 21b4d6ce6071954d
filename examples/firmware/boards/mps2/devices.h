/* What start.c needs of devices.c. */
#ifndef DEVICES_H
#define DEVICES_H

void start_devices(void);
void stop_timer(void);

#endif
