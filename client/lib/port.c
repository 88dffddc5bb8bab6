/* Makes an nnt_port_info of a Port. */
#include "client/lib/port.h"

static bool fill_port(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__Port *port = message;
    *(nnt_port_info *)info = (nnt_port_info){
        .name = nnt_text_or_empty(port->name),
        .shape = nnt_shape_from_wire(port->dims, port->n_dims),
    };
    return true;
}

const nnt_result_type nnt_port_result = {sizeof(nnt_port_info), fill_port, NNT_REPLY_NONE};
