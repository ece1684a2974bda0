/* Stands in for the driver's library, of which only the version is asked. */
int double_version;

int cuDriverGetVersion(int *version) {
    *version = double_version;
    return 0;
}
