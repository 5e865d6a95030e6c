/* Firmware for QEMU's MPS2 board. It prints the second output of an exported model for each of some rows. */
#include <stdio.h>

#include "net.h"

extern void _start(void);

static void reset(void) {
    /* The floating-point unit starts switched off. */
    *(volatile unsigned *)0xE000ED88 |= 0xFu << 20;
    _start();
}

/* The top of the stack, and where to start. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20010000, reset};

static const float rows[][NET_INPUTS] = {
#include "rows.h"
};
static net_state state;

int main(void) {
    float outputs[NET_OUTPUTS];
    net_reset(&state);
    for (unsigned n = 0; n < sizeof rows / sizeof *rows; n++) {
        net_step(&state, rows[n], outputs);
        printf("%.6f\n", outputs[1]);
    }
}
