# The default target makes the same file as that of the real pyxis.
spank_pyxis.so: pyxis.c
	$(CC) $(CPPFLAGS) -DPYXIS_VERSION=\"@VERSION@\" -shared -fpic -o $@ $<
