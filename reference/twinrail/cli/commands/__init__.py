"""The grammar and help of each command, by area. A handler is `module:function` within `twinrail.cli`."""
