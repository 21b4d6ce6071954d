name: kymo
build:
  cmake: src/adapters/zephyr
  kconfig: src/adapters/zephyr/Kconfig
