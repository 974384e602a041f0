uint square(uint number) {
    return number * number;
}
