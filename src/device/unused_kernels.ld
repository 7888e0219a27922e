/* candle precompiles 30 MB of kernels for quantised tensors, and their constructors would keep them in the binary.
   This program never runs them; should it start to, linking fails. */
SECTIONS { /DISCARD/ : { *libmoe.a:*(*) } } INSERT AFTER .text;
