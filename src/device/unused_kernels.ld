/* candle precompiles 30 MB of kernels for quantised tensors, which this program never runs. Their constructors would
   keep them in the binary, so both go. Other sections stay, since C++ shares some between libraries. */
SECTIONS { /DISCARD/ : { *libmoe.a:*(.init_array .text.startup .nvFatBinSegment .nv_fatbin) } } INSERT AFTER .text;
