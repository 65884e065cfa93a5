bool success
uint16 code
string message
