"""What the methods return: frozen, printable, and able to plot and export themselves."""
