name: unity
