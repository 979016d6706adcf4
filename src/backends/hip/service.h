/* The back end's own thread. It collects device times, and samples devices and pools. */
#pragma once

/* At the program's first use of a device. */
void start_service(void);

/* Waits until it has sampled everything, and recorded the work that has finished. */
void await_service(void);

/* The same, once the work in flight has finished or a second has passed. */
void await_device_work(void);

/* In between, it makes no call to HIP. */
void pause_service(void);
void resume_service(void);

/* HIP does not work in the child of a process that has used it. */
void forget_service(void);
