/* Both are parts of one SDRAM, which has the vectors at its start. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 4M
  RAM : ORIGIN = 0x00400000, LENGTH = 4M
}
