/* Stream-ordered memory, and what its pools hold. */
#pragma once

/* Pools also shrink at synchronisations, so the back end's thread asks them now and then. */
void measure_pools(void);
