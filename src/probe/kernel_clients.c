#include "probe/kernel_clients.h"

#include "base/error.h"
#include "base/util.h"
#include "probe/kernel.h"

#include "probes.skel.h"
#include <bpf/btf.h>

#define AT(member) offsetof(struct kernel_client_layout, member)

/* The probes take a transport's link, which comes last, for the sign that NFS's are known. */
static const struct row {
    enum kernel_client kind;
    size_t at;
    const char *module, *structure, *member;
} rows[] = {
    {KERNEL_CLIENT_CEPH, AT(ceph_client), "ceph", "ceph_fs_client", "client"},
    {KERNEL_CLIENT_CEPH, AT(ceph_messenger), "libceph", "ceph_client", "msgr"},
    {KERNEL_CLIENT_CEPH, AT(ceph_net), "libceph", "ceph_messenger", "net"},
    {KERNEL_CLIENT_CEPH, AT(ceph_connection_messenger), "libceph", "ceph_connection", "msgr"},
    {KERNEL_CLIENT_CEPH, AT(mds_filesystem), "ceph", "ceph_mds_client", "fsc"},
    {KERNEL_CLIENT_CEPH, AT(mds_request_id), "ceph", "ceph_mds_request", "r_tid"},
    {KERNEL_CLIENT_NFS, AT(rpc_request_task), "sunrpc", "rpc_rqst", "rq_task"},
    {KERNEL_CLIENT_NFS, AT(rpc_request_transport), "sunrpc", "rpc_rqst", "rq_xprt"},
    {KERNEL_CLIENT_NFS, AT(rpc_request_id), "sunrpc", "rpc_rqst", "rq_xid"},
    {KERNEL_CLIENT_NFS, AT(nfs_client), "nfs", "nfs_server", "client"},
    {KERNEL_CLIENT_NFS, AT(rpc_transport), "sunrpc", "rpc_clnt", "cl_xprt"},
    {KERNEL_CLIENT_NFS, AT(rpc_iterator), "sunrpc", "rpc_clnt", "cl_xpi"},
    {KERNEL_CLIENT_NFS, AT(rpc_switch), "sunrpc", "rpc_xprt_iter", "xpi_xpswitch"},
    {KERNEL_CLIENT_NFS, AT(rpc_list), "sunrpc", "rpc_xprt_switch", "xps_xprt_list"},
    {KERNEL_CLIENT_NFS, AT(rpc_net), "sunrpc", "rpc_xprt", "xprt_net"},
    {KERNEL_CLIENT_NFS, AT(rpc_link), "sunrpc", "rpc_xprt", "xprt_switch"},
};

static bool read_layout(struct kernel_client_layout *layout, enum kernel_client kind)
{
    struct btf *kernel = kernel_read_types();
    int offset = kernel ? 0 : -ENOENT;
    for (const struct row *row = rows; offset >= 0 && row < rows + LENGTH(rows); row++)
        if (row->kind == kind && (offset = kernel_offset_in_module(
                                      kernel, row->module, row->structure, row->member)) >= 0)
            memcpy((char *)layout + row->at, &offset, sizeof(uint32_t));
    btf__free(kernel);
    return offset >= 0;
}

/* Without it, requests are matched to their callers by time. */
static void watch_senders(struct bpf_link **link, const struct bpf_program *program)
{
    if (!*link && !(*link = bpf_program__attach(program)))
        log_debug("%s is not attached: %s", bpf_program__section_name(program), strerror(errno));
}

bool kernel_clients_prepare(struct probes_bpf *object, enum kernel_client kind)
{
    if (!read_layout(&object->bss->kernel_client_layout, kind))
        return false;
    if (kind == KERNEL_CLIENT_CEPH) {
        watch_senders(&object->links.mds_request_is_made, object->progs.mds_request_is_made);
    } else if (kind == KERNEL_CLIENT_NFS) {
        watch_senders(&object->links.rpc_task_begins, object->progs.rpc_task_begins);
        watch_senders(&object->links.rpc_gets_id, object->progs.rpc_gets_id);
    }
    return true;
}
