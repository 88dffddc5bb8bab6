// Succeeds if options written in C++ reach the library.
#include <cstring>
#include <nnt/nnt.h>

int main()
{
    nnt_tensor tensor;
    nnt_error err;
    int rc = nnt_tensor_load("", NNT_OPTIONS("limit=1", "scael=2"), &tensor, &err);
    return rc < 0 && std::strstr(err.message, "did you mean \"scale\"") ? 0 : 1;
}
